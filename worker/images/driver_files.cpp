#include "worker/images/driver_files.h"

#include <algorithm>
#include <set>

#include "shared/os/child_process.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"

namespace trimus::worker {
namespace {

// Not the CUDA toolkit's, such as libcudart, which are the image's to choose.
constexpr const char* kDriverNames[] = {"libcuda.so*", "libcudadebugger.so*", "libnvcuvid.so*",
                                        "libnvidia-*.so*", "libnvoptix.so*"};

#ifdef __aarch64__
constexpr std::string_view kLinkerArchitecture = "AArch64";
#else
constexpr std::string_view kLinkerArchitecture = "x86-64";
#endif

}  // namespace

std::vector<Mount> find_driver_files(const GpuConfig& config, const Environment& worker) {
  std::vector<Mount> mounts;
  std::set<fs::path> targets;
  const auto add = [&](const fs::path& file, const fs::path& target) {
    std::error_code absent;
    const fs::path source = fs::canonical(file, absent);
    if (!absent && targets.insert(target).second) mounts.push_back({source, target});
  };
  const CommandResult cache =
      run_command({.argv = {find_program("ldconfig", worker).value_or("/sbin/ldconfig"), "-p"}},
                  Clock::now() + std::chrono::seconds(30));
  // Each line is `NAME (libc6,ARCHITECTURE) => PATH`.
  for (const std::string& line : split(cache.out, '\n')) {
    const std::size_t arrow = line.find(" => ");
    if (arrow == std::string::npos || line.find(kLinkerArchitecture) > arrow) continue;
    const std::string name = split(trim(line), ' ').front();
    if (std::ranges::any_of(kDriverNames, [&](const char* pattern) { return matches_glob(pattern, name); }))
      add(line.substr(arrow + 4), fs::path(kDriverLibraries) / name);
  }
  if (const auto program = find_program(config.command.value_or("nvidia-smi"), worker))
    add(*program, fs::path(kDriverPrograms) / "nvidia-smi");
  return mounts;
}

}  // namespace trimus::worker
