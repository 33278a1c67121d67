#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "shared/layer/encoding.h"
#include "shared/os/files.h"

namespace trimus::cli {

// Something that the client remembers between commands. It only saves work, so a file that is missing,
// damaged or half written by another client reads as absent, and one that cannot be written is done without.
class CacheFile {
 public:
  // Makes the directory, if it can. It ignores its own content, in case it lies within a workspace.
  static void prepare(const fs::path& directory);

  // With an empty `directory` nothing is remembered. `subject` may be secret.
  CacheFile(const fs::path& directory, std::string_view subject);

  // Calls `read` if the file is there and whole.
  void load(const std::function<void(layer::Decoder&)>& read) const;
  // Also removes the files that have been used least lately, if there are many.
  void store(const layer::Encoder& content) const;

 private:
  fs::path path_;
};

}  // namespace trimus::cli
