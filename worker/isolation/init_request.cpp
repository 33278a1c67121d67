#include "worker/isolation/init_request.h"

#include <fmt/core.h>

#include <algorithm>

namespace trimus::worker {

init::ModeGuard mode_guard_for(const Launch& launch) {
  // A read-only volume counts: over a socket in it, another run can pass a writable directory.
  if (!launch.volumes.empty()) return init::ModeGuard::files_and_volumes;
  return std::ranges::any_of(launch.mounts, &Mount::writable) ? init::ModeGuard::files
                                                              : init::ModeGuard::none;
}

unsigned init_threads(const Launch& launch) {
  return mode_guard_for(launch) == init::ModeGuard::none ? 1 : 2;
}

void require_limits(const ResourceLimits& limits, const char* confinement) {
  // To the kernel and to Docker, 0 means no limit.
  if (limits.tmp_size < 1U || limits.shm_size < 1U || limits.pids_limit < 1U) {
    throw RunRefused({reason::kRefusedByHost,
                      fmt::format("a {} needs a tmp_size, shm_size and pids_limit above 0", confinement)});
  }
}

std::string encode_request(const Launch& launch, const std::filesystem::path& directory,
                           init::ModeGuard mode_guard, init::OwnLimits own_limits) {
  const init::Request request{launch.setup.size(), launch.command.size(), own_limits, mode_guard,
                              launch.processors};
  std::string bytes(reinterpret_cast<const char*>(&request), sizeof request);
  const auto add = [&](const std::string& text) {
    if (text.find('\0') != std::string::npos) {
      throw RunRefused({reason::kRefusedByHost, "an argument or variable holds a NUL byte"});
    }
    bytes.append(text).push_back('\0');
  };
  add(directory);
  for (const std::string& word : launch.setup) add(word);
  for (const std::string& word : launch.command) add(word);
  for (const auto& [name, value] : launch.environment) add(fmt::format("{}={}", name, value));
  return bytes;
}

ExitContext exit_context_of(const Launch& launch, std::string missing_program_remedy) {
  if (launch.command.empty()) throw RunRefused({reason::kRefusedByHost, "the task has no command"});
  ResourceLimits limits = launch.limits;
  if (!limits.memory) limits.memory = launch.watched_memory;
  if (std::ranges::count(launch.mounts, "/tmp", &Mount::target) > 0) limits.tmp_size.reset();
  return {.limits = limits,
          .setup_program = launch.setup.empty() ? "" : launch.setup.front(),
          .command_program = launch.command.front(),
          .missing_program_remedy = std::move(missing_program_remedy)};
}

}  // namespace trimus::worker
