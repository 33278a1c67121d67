#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "worker/isolation/sandbox_account.h"
#include "worker/isolation/sandbox_policy.h"

// Which of the host's files a sandbox sees. `home` is TRIMUS_HOME. A path that would undo the isolation is
// refused with InvalidInput.
namespace trimus::worker {

// /usr, with the /bin and /lib that go with it on this host.
SandboxPolicy system_root(const std::filesystem::path& home);

// What every native sandbox has of the host's /sys, whatever its root.
std::vector<Mount> hardware_mounts();

// For `sandbox.read_only_paths`. Each appears under the name given, with links on the way to it resolved.
std::vector<Mount> extra_mounts(const std::vector<std::filesystem::path>& paths,
                                const std::filesystem::path& home,
                                const char* setting = "sandbox.read_only_paths");

// A socket or named pipe, which a read-only mount does not close. It gives up on a very large tree.
std::optional<std::filesystem::path> find_channel(const std::filesystem::path& root);

}  // namespace trimus::worker
