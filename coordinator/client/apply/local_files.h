#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "shared/layer/layer.h"
#include "shared/os/files.h"
#include "shared/tree/tree_reader.h"

namespace trimus::cli::apply {

using layer::Kind;
using layer::Version;

// Stands for a pipe, socket or device. It equals nothing in a result's entries.
inline constexpr Kind kSpecialFile = Kind::submodule;

inline bool is_regular(const Version& version) {
  return version.kind == Kind::file || version.kind == Kind::executable;
}

// The user's directory, as each path stood when it was first asked about. No link is followed, so whatever
// lies beyond one is absent. Failures are std::runtime_error.
class LocalFiles {
 public:
  struct File {
    Version version;
    struct stat status{};
  };

  LocalFiles(fs::path directory, layer::Hash hash);
  LocalFiles(const LocalFiles&) = delete;
  LocalFiles& operator=(const LocalFiles&) = delete;

  const fs::path& directory() const { return directory_; }
  const Directory& root() const { return root_; }
  layer::Hash hash() const { return hash_; }

  const File& at(const std::string& path);
  // For a path that is only another spelling of one that is about to go.
  void take_for_absent(const std::string& path) { files_[path] = {}; }
  std::vector<std::string> paths_in(const std::string& directory);

  // These know the regular files that at() has seen.
  bool has(const layer::ObjectId& id) const { return paths_.contains(id); }
  void read(const Version& version, const layer::Sink& take);

 private:
  File examine(const std::string& path);

  const fs::path directory_;
  const layer::Hash hash_;
  const Directory root_;
  TreeReader reader_;
  std::map<std::string, File> files_;
  std::unordered_map<layer::ObjectId, std::string> paths_;
};

}  // namespace trimus::cli::apply
