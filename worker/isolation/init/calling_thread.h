#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "shared/os/unique_fd.h"

namespace trimus::worker::init {

// The call is to fail with this errno.
struct CallFailed {
  int error;
};

// The kernel does not let the init look into the caller.
struct ThreadHidden {};

// A thread of the run that waits for the answer to a system call. Each member throws the two types above.
class CallingThread {
 public:
  explicit CallingThread(std::uint32_t thread);

  std::string read_bytes(std::uint64_t address, std::size_t size);
  std::string read_string(std::uint64_t address);

  // These give an O_PATH handle. `descriptor` and `directory` are the caller's, and may be AT_FDCWD.
  UniqueFd open_descriptor(int descriptor) const;
  UniqueFd open_path(int directory, std::string path, bool follows_link) const;

 private:
  // As many as are mapped, up to `size`.
  std::string read_memory(std::uint64_t address, std::size_t size);

  std::string entry_;  // In /proc.
  UniqueFd memory_;
};

}  // namespace trimus::worker::init
