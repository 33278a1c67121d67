#pragma once

#include <list>

#include "shared/text/units.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"
#include "worker/isolation/cgroup.h"

namespace trimus::test {

// For tests of the real programs in cgroups of their own. It fails a test in which the kernel killed one for
// its memory, and skips on a machine where it can make no cgroup.
class CappedInstance : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  // Starts a coordinator, which can then take no more than `memory`, and has `toml` as its settings.
  Instance& start(std::uint64_t memory, const std::string& toml = {});
  Instance& instance() { return instance_.value(); }
  std::uint16_t port() { return instance().api_options().url.endpoint.port; }
  const std::filesystem::path& directory() const { return directory_.path(); }

  // Holds a running program to the limits. What it has taken so far is not counted.
  void cap(const BackgroundProcess& process, const ResourceLimits& limits);
  // Runs the command to its end within `memory`.
  CommandResult run_capped(Command command, std::uint64_t memory);

 private:
  const worker::Cgroup& make_cgroup(ResourceLimits limits);

  const worker::CgroupParent parent_{WorkerId::generate()};
  std::list<worker::Cgroup> cgroups_;
  const TemporaryDirectory directory_;
  std::optional<Instance> instance_;  // Last, so that its programs end before their cgroups do.
};

std::string repeated(std::string_view text, std::size_t times);

}  // namespace trimus::test
