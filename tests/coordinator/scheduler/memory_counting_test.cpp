#include "tests/coordinator/scheduler/fleet_fixture.h"

namespace trimus::coordinator {
namespace {

class MemoryCounting : public FleetFixture {
 protected:
  Member enrol_with(const std::string& name, std::uint64_t gibibytes, int gpus = 0) {
    HostProfile profile = gpu_host(gpus);
    profile.adapters[Adapter::sandbox].limits_memory = true;
    profile.memory = profile.ceilings.memory = gibibytes * kGiB;
    return enrol(name, profile);
  }
  TaskId ask_for(const CompanyId& company, int gibibytes, const std::string& more = "") {
    return submit(company, more + "\nadapter_config.memory = '" + std::to_string(gibibytes) + "g'");
  }
};

TEST_F(MemoryCounting, RunsAndOffersTogetherNeverAskForMoreThanAHostHas) {
  const Member host = enrol_with("ten", 10);
  ask_for(a_, 6);
  ask_for(a_, 4);
  const TaskId third = ask_for(a_, 1);
  const Started first = start_next(host);
  const protocol::Offer second = claim(host).value();
  EXPECT_FALSE(claim(host));
  EXPECT_EQ(kinds(a_, third, host), "memory_busy");
  const TaskId modest = submit(a_);
  EXPECT_EQ(start_next(host).task, modest) << "a task that asks for none is not counted";
  confirm(host, second);

  restart();
  hello(host);
  EXPECT_FALSE(claim(host));
  Claim parked = park(host);
  finish(first);
  EXPECT_EQ(answer_to(parked), third);
}

TEST_F(MemoryCounting, ATaskGoesToTheHostThatHasRoom) {
  const Member full = enrol_with("full", 10);
  const Member empty = enrol_with("empty", 10);
  ask_for(a_, 8);
  start_next(full);
  const TaskId second = ask_for(a_, 8);
  EXPECT_FALSE(claim(full));
  EXPECT_EQ(start_next(empty).task, second);
  const TaskId small = ask_for(a_, 2);
  EXPECT_EQ(start_next(full).task, small) << "the hold ended with its task";
}

TEST_F(MemoryCounting, ALargeTaskIsNotStarved) {
  const Member host = enrol_with("ten", 10);
  std::vector<Started> small;
  for (int i = 0; i < 3; ++i) {
    ask_for(b_, 3);
    small.push_back(start_next(host));
  }
  const TaskId large = ask_for(a_, 9);
  const TaskId waiting = ask_for(b_, 3);
  for (const Started& run : small) {
    EXPECT_FALSE(claim(host));
    finish(run);
    EXPECT_EQ(kinds(b_, waiting, host), "memory_held");
  }
  const Started started = start_next(host);
  EXPECT_EQ(started.task, large);
  finish(started);
  EXPECT_EQ(start_next(host).task, waiting);
}

TEST_F(MemoryCounting, ATaskThatWaitsForGpusKeepsOnlyTheMemoryThatItNeeds) {
  const Member host = enrol_with("ten", 10, 2);
  submit(a_, "gpus = 1");
  start_next(host);
  ask_for(a_, 6, "gpus = 2");
  EXPECT_FALSE(claim(host));
  const TaskId beside = ask_for(a_, 4);
  const TaskId too_much = ask_for(a_, 1);
  EXPECT_EQ(start_next(host).task, beside);
  EXPECT_FALSE(claim(host));
  EXPECT_EQ(kinds(a_, too_much, host), "memory_held");
}

TEST_F(MemoryCounting, AFencedRunKeepsItsMemoryUntilItIsReported) {
  const Member host = enrol_with("ten", 10);
  ask_for(a_, 8, "max_attempts = 2");
  const Started fenced = start_next(host);
  pass(scheduler().terms().lease);
  EXPECT_FALSE(claim(host));
  Claim parked = park(host);
  finish(fenced, State::cancelled);
  EXPECT_EQ(answer_to(parked), fenced.task);
}

}  // namespace
}  // namespace trimus::coordinator
