#include "tests/limits/capped_instance.h"

#include "shared/os/signals.h"
#include "tests/support/machine.h"
#include "worker/isolation/kernel_file.h"

namespace trimus::test {
namespace {

// Shadow memory multiplies what a program uses, and the quarantine keeps what it has freed.
std::uint64_t with_sanitizers_share(std::uint64_t memory) {
  return is_sanitized() ? 5 * memory + 512 * kMiB : memory;
}

}  // namespace

void CappedInstance::SetUp() {
  SKIP_UNLESS(parent_.has(worker::Controller::memory) && parent_.has(worker::Controller::pids),
              "needs to make cgroups");
  prepare_process();
  raise_descriptor_limit();
}

void CappedInstance::TearDown() {
  for (const worker::Cgroup& cgroup : cgroups_) EXPECT_EQ(cgroup.events().oom_kills, 0U);
}

Instance& CappedInstance::start(std::uint64_t memory, const std::string& toml) {
  const fs::path file = directory() / "coordinator.toml";
  replace_file(file, toml);
  instance_.emplace(InstanceOptions{.serve_flags = {"--config", file}});
  cap(instance().coordinator(), {.memory = memory});
  return instance();
}

const worker::Cgroup& CappedInstance::make_cgroup(ResourceLimits limits) {
  if (limits.memory) limits.memory = with_sanitizers_share(*limits.memory);
  return cgroups_.emplace_back(parent_, std::to_string(cgroups_.size()), limits, 0);
}

void CappedInstance::cap(const BackgroundProcess& process, const ResourceLimits& limits) {
  for (const fs::path& cgroup : make_cgroup(limits).directories())
    worker::write_kernel_file(cgroup / "cgroup.procs", std::to_string(process.pid()));
}

CommandResult CappedInstance::run_capped(Command command, std::uint64_t memory) {
  for (const fs::path& cgroup : make_cgroup({.memory = memory}).directories()) {
    command.argv =
        Arguments{"sh", "-c", R"(echo 0 >"$0" && exec "$@")", cgroup / "cgroup.procs"} + command.argv;
  }
  return run_command(std::move(command), Clock::now() + 2 * kPatience);
}

std::string repeated(std::string_view text, std::size_t times) {
  const std::size_t size = text.size() * times;
  std::string result(text.substr(0, size));
  result.reserve(size);
  while (result.size() < size) result.append(result, 0, size - result.size());
  return result;
}

}  // namespace trimus::test
