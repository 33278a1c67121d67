#pragma once

#include <map>
#include <string>
#include <utility>

#include "coordinator/client/apply/contents.h"
#include "coordinator/client/apply/git.h"

namespace trimus::cli::apply {

// Puts a result's content into the user's repository.
class BlobStore {
 public:
  // The arguments must outlive it. `scratch` is a directory.
  BlobStore(const Git& git, Contents& contents, const fs::path& scratch)
      : git_(git), contents_(contents), scratch_(scratch) {}

  // With `is_cleaned` it is stored as `git add` would store it at that path, and else byte for byte.
  void ask_for(const std::string& path, const Version& version, bool is_cleaned);
  // All that was asked for.
  void store();
  // In hex. Empty if neither the result nor the repository has the content.
  const std::string& id_of(const std::string& path, const Version& version) const;

 private:
  struct Blob {
    Version version;
    bool is_cleaned = false;
    std::string id;
  };

  const Git& git_;
  Contents& contents_;
  const fs::path& scratch_;
  std::map<std::pair<std::string, layer::ObjectId>, Blob> blobs_;
};

}  // namespace trimus::cli::apply
