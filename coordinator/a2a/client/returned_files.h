#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "shared/model/redactor.h"
#include "shared/os/files.h"

namespace trimus::coordinator {

// Gathers files that a peer has named into an archive.
class ReturnedFiles {
 public:
  static constexpr std::size_t kMaxFiles = 10'000;

  ReturnedFiles(const fs::path& scratch_directory, std::uint64_t max_bytes);

  // Begins a file. A name that is unsafe or taken gives way to one like it.
  void begin(std::string_view name);
  // Both throw PeerError past a limit.
  void append(std::string_view bytes);
  // Forgets the file that was begun last.
  void drop();
  // Forgets each file whose name or content holds a secret, and gives their paths.
  std::vector<std::string> withhold_secrets(const Redactor& redactor);

  bool empty() const { return paths_.empty(); }
  void pack(int out) const;

 private:
  bool is_free(const std::string& path) const;

  TemporaryDirectory directory_;
  std::uint64_t max_bytes_;
  std::uint64_t bytes_ = 0;
  std::vector<std::string> paths_;
  UniqueFd current_;
};

}  // namespace trimus::coordinator
