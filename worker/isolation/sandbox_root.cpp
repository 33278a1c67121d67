#include "worker/isolation/sandbox_root.h"

#include <fmt/core.h>

#include <algorithm>

#include "shared/base/invalid_input.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "worker/settings/sandbox_config.h"

namespace trimus::worker {
namespace {

// Links into /usr on most hosts, and directories on older ones.
constexpr const char* kProgramDirectories[] = {"/usr",   "/bin",   "/sbin",  "/lib",
                                               "/lib32", "/lib64", "/libx32"};

// The processors and memory nodes, and no device.
constexpr const char* kHardwareDescription = "/sys/devices/system";

// Bounds the time that a large data set adds to the worker's start.
constexpr std::size_t kMostEntriesSearched = 100'000;

}  // namespace

std::optional<fs::path> find_channel(const fs::path& root) {
  if (!fs::is_directory(root)) return fs::is_regular_file(root) ? std::nullopt : std::optional(root);
  std::error_code error;
  fs::recursive_directory_iterator entry(root, fs::directory_options::skip_permission_denied, error);
  for (std::size_t seen = 0; entry != end(entry) && seen < kMostEntriesSearched;
       entry.increment(error), ++seen) {
    if (!entry->is_symlink(error) && (entry->is_socket(error) || entry->is_fifo(error))) return entry->path();
  }
  return std::nullopt;
}

SandboxPolicy system_root(const fs::path& home) {
  SandboxPolicy policy{.kernel_lists_keys = fs::exists("/proc/keys")};
  for (const fs::path path : kProgramDirectories) {
    if (fs::is_symlink(path) && contains("/usr", fs::weakly_canonical(path))) {
      policy.links[path] = fs::read_symlink(path);
    } else if (fs::is_directory(path)) {
      policy.mounts.push_back({fs::canonical(path), path});
    }
  }
  for (const Mount& mount : policy.mounts) {
    if (contains(mount.source, fs::weakly_canonical(home))) {
      throw InvalidInput(
          fmt::format("TRIMUS_HOME holds the worker's key and lies under {}, which every sandbox "
                      "can read; move it",
                      mount.source.native()));
    }
  }
  return policy;
}

std::vector<Mount> hardware_mounts() {
  std::error_code absent;
  if (!fs::is_directory(kHardwareDescription, absent)) return {};
  return {{kHardwareDescription, kHardwareDescription}};
}

std::vector<Mount> extra_mounts(const std::vector<fs::path>& paths, const fs::path& home,
                                const char* setting) {
  const fs::path real_home = fs::weakly_canonical(home);
  std::vector<Mount> mounts;
  for (const fs::path& path : paths) {
    const auto refuse = [&](const std::string& why) {
      throw InvalidInput(fmt::format("{}: {} {}", setting, quote(path.native()), why));
    };
    std::error_code error;
    const fs::path source = fs::canonical(path, error);
    if (error) refuse("cannot be opened: " + error.message());
    for (const fs::path& name : {path, source}) {
      if (const auto why = path_objection(name)) refuse(*why);
    }
    if (contains(source, real_home) || contains(real_home, source)) {
      refuse("would expose TRIMUS_HOME, which holds the worker's key and other runs' output");
    }
    if (const auto channel = find_channel(source)) {
      refuse("holds the socket or pipe " + quote(channel->native()) +
             ", through which a task could reach the host");
    }
    mounts.push_back({source, path});
  }
  // Parents first, so that none covers a mount beneath it.
  std::ranges::sort(mounts, {}, &Mount::target);
  return mounts;
}

}  // namespace trimus::worker
