#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <system_error>

#include "shared/os/environment.h"
#include "shared/os/files.h"
#include "shared/text/encoding.h"

namespace trimus {

// Equal in two processes that have the same loopback. Their addresses cannot tell: a connection from
// 127.0.0.1 may be the end of a tunnel, and a link to the wrong loopback would give its code to a stranger.
inline std::optional<std::string> machine_fingerprint() {
  try {
    // The service's unit hides /proc/sys. Copies of one image may share an id, but seldom a name too.
    std::string id = fs::exists("/etc/machine-id") ? read_file("/etc/machine-id") : "";
    if (id.size() < 32) id = read_file("/proc/sys/kernel/random/boot_id");
    return sha256_hex(id + host_name() + fs::read_symlink("/proc/self/ns/net").string());
  } catch (const std::system_error&) {
    return std::nullopt;
  }
}

}  // namespace trimus
