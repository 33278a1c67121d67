#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <system_error>

#include "shared/os/files.h"
#include "shared/text/encoding.h"

namespace trimus {

// Equal in two processes that have the same loopback. Their addresses cannot tell: a connection from
// 127.0.0.1 may be the end of a tunnel, and a link to the wrong loopback would give its code to a stranger.
inline std::optional<std::string> machine_fingerprint() {
  try {
    return sha256_hex(read_file("/proc/sys/kernel/random/boot_id") +
                      fs::read_symlink("/proc/self/ns/net").string());
  } catch (const std::system_error&) {
    return std::nullopt;
  }
}

}  // namespace trimus
