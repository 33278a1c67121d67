#include <map>
#include <random>

#include "shared/http/error.h"
#include "tests/coordinator/scheduler/fleet_fixture.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;

class GpuCounting : public FleetFixture {
 protected:
  // Starts this many one-GPU tasks of `b` there.
  std::vector<Started> occupy(const Member& host, int count) {
    std::vector<Started> runs;
    for (int i = 0; i < count; ++i) {
      submit(b_, "gpus = 1");
      runs.push_back(start_next(host));
    }
    return runs;
  }

  // A run of the host's one GPU, which the coordinator has given up.
  Started fence(const Member& host) {
    submit(a_, "gpus = 1\nmax_attempts = 2");
    Started run = start_next(host);
    pass(scheduler().terms().lease);
    EXPECT_EQ(stored(a_, run.task).status.state, State::queued);
    return run;
  }
};

TEST_F(GpuCounting, RunsAndOffersNeverExceedAHostsDevices) {
  const Member host = enrol("two", gpu_host(2));
  for (int i = 0; i < 2; ++i) submit(a_, "gpus = 1");
  const TaskId third = submit(a_, "gpus = 1");
  const Started first = start_next(host);
  const protocol::Offer second = claim(host).value();
  EXPECT_FALSE(claim(host));
  EXPECT_EQ(kinds(a_, third, host), "gpu_busy");
  const TaskId without = submit(a_);
  EXPECT_EQ(start_next(host).task, without);
  confirm(host, second);

  restart();
  hello(host);
  EXPECT_FALSE(claim(host));
  Claim parked = park(host);
  finish(first);
  EXPECT_EQ(answer_to(parked), third);
}

TEST_F(GpuCounting, ALapsedOfferCannotBeConfirmedOntoABusyDevice) {
  const Member host = enrol("one", gpu_host(1));
  submit(a_, "gpus = 1");
  const protocol::Offer lapsed = claim(host).value();
  pass(kOfferLifetime);
  submit(a_, "gpus = 1\npriority = 1");
  const Started urgent = start_next(host);
  EXPECT_THROW(confirm(host, lapsed), http::Error);
  finish(urgent);
  EXPECT_EQ(confirm(host, lapsed).task, lapsed.task);
}

TEST_F(GpuCounting, AFencedRunKeepsItsDeviceAcrossARestartUntilItIsReported) {
  const Member host = enrol("one", gpu_host(1));
  const Started fenced = fence(host);
  EXPECT_FALSE(claim(host));
  restart();
  hello(host);
  scheduler().renew(host.identity.id, host.session, {{fenced.run}}, now_);
  EXPECT_FALSE(claim(host));
  Claim parked = park(host);
  finish(fenced, State::cancelled);
  EXPECT_EQ(answer_to(parked), fenced.task);
}

TEST_F(GpuCounting, AFencedRunThatItsWorkerNoLongerListsFreesItsDevice) {
  const Member host = enrol("one", gpu_host(1));
  const Started fenced = fence(host);
  Claim parked = park(host);
  scheduler().renew(host.identity.id, host.session, {}, now_);
  EXPECT_EQ(answer_to(parked), fenced.task);
}

TEST_F(GpuCounting, ALargeTaskIsNotStarvedEvenWhenTheTurnPassesToAnotherCompany) {
  const Member host = enrol("four", gpu_host(4));
  const std::vector<Started> small = occupy(host, 4);
  for (int i = 0; i < 2; ++i) {
    submit(a_);
    start_next(host);
  }
  const TaskId large = submit(a_, "gpus = 4");
  const TaskId waiting = submit(b_, "gpus = 1");
  for (const Started& run : small) {
    EXPECT_FALSE(claim(host));
    const TaskId without = submit(b_);
    const Started passing = start_next(host);
    EXPECT_EQ(passing.task, without) << "a task that needs no GPU goes on";
    finish(passing);
    finish(run);
    EXPECT_EQ(kinds(b_, waiting, host), "gpu_held");
  }
  const Started started = start_next(host);
  EXPECT_EQ(started.task, large);
  finish(started);
  EXPECT_EQ(start_next(host).task, waiting);
}

TEST_F(GpuCounting, AQueueOfLargeTasksDoesNotStarveAnothersSmallOne) {
  const Member host = enrol("two", gpu_host(2));
  for (int i = 0; i < 5; ++i) submit(a_, "gpus = 2");
  const Started first = start_next(host);
  EXPECT_FALSE(claim(host));
  const TaskId small = submit(b_, "gpus = 1");
  finish(first);
  const Started held = start_next(host);
  EXPECT_EQ(held.company, a_) << "it held the host before the small one came";
  EXPECT_FALSE(claim(host));
  finish(held);
  EXPECT_EQ(start_next(host).task, small);

  submit(b_, "gpus = 1");
  EXPECT_FALSE(claim(host)) << "and now it is a large one's turn again";
}

TEST_F(GpuCounting, OneCompanysBacklogDoesNotTakeTheHoldOfAnothersNewTask) {
  const Member x = enrol("x", gpu_host(4));
  const Member y = enrol("y", gpu_host(4));
  for (int i = 0; i < 8; ++i) submit(a_, "gpus = 2");
  const Started on_x[] = {start_next(x), start_next(x)};
  for (int i = 0; i < 2; ++i) start_next(y);
  const TaskId whole = submit(b_, "gpus = 4");
  for (const Started& run : on_x) {
    ASSERT_FALSE(claim(x));
    ASSERT_FALSE(claim(y));
    ASSERT_THAT(reason(b_, whole), testing::HasSubstr("x has too few free GPUs, and is keeping each"));
    finish(run);
  }
  EXPECT_EQ(start_next(x).task, whole);
}

TEST_F(GpuCounting, OnlyAMoreUrgentTaskOfTheSameCompanyPassesAHold) {
  const Member host = enrol("two", gpu_host(2));
  occupy(host, 1);
  submit(a_, "gpus = 2");
  submit(a_, "gpus = 1");
  submit(b_, "gpus = 1\npriority = 9");
  EXPECT_FALSE(claim(host));
  const TaskId urgent = submit(a_, "gpus = 1\npriority = 1");
  EXPECT_EQ(start_next(host).task, urgent);
}

TEST_F(GpuCounting, LargeTasksOfManyKindsHoldAtMostHalfOfTheHosts) {
  std::vector<Member> hosts;
  for (const char* name : {"w", "x", "y", "z"}) occupy(hosts.emplace_back(enrol(name, gpu_host(2))), 1);
  for (int i = 1; i <= 4; ++i) submit(a_, "gpus = 2\ntimeout_seconds = " + std::to_string(i));
  for (int i = 0; i < 4; ++i) submit(a_, "gpus = 1");
  EXPECT_EQ(std::ranges::count_if(hosts, [&](const Member& host) { return claim(host).has_value(); }), 2);
}

TEST_F(GpuCounting, AnOlderTaskTakesTheHoldOfAYoungerOne) {
  HostProfile tagged = gpu_host(2);
  tagged.tags = {"fast"};
  const Member fast = enrol("fast", tagged);
  const Member slow = enrol("slow", gpu_host(2));
  occupy(fast, 1);
  const Started on_slow = occupy(slow, 1).front();
  const TaskId older = submit(a_, "gpus = 2");
  submit(a_, "gpus = 2\ntags = 'fast'");
  steer(fast, {}, true);
  EXPECT_FALSE(claim(slow));
  steer(fast, {}, false);
  EXPECT_FALSE(claim(fast)) << "the younger one can run nowhere else, so it holds this host";
  steer(slow, {}, true);
  steer(slow, {}, false);

  const TaskId small = submit(a_, "gpus = 1\ntags = '!fast'");
  EXPECT_FALSE(claim(slow));
  EXPECT_EQ(kinds(a_, small, slow), "gpu_held");
  finish(on_slow);
  EXPECT_EQ(start_next(slow).task, older);
}

TEST_F(GpuCounting, AHoldMovesToTheHostThatIsNearerToHavingRoom) {
  const Member far = enrol("far", gpu_host(4));
  const Member near = enrol("near", gpu_host(4));
  occupy(far, 3);
  const Started last = occupy(near, 1).front();
  const TaskId large = submit(a_, "gpus = 4");
  const TaskId small = submit(a_, "gpus = 1");
  Claim parked = park(far);
  EXPECT_FALSE(claim(near));
  EXPECT_EQ(answer_to(parked), small);
  finish(last);
  EXPECT_EQ(start_next(near).task, large);
}

TEST_F(GpuCounting, AHoldEndsWhenItsTaskIsCancelledOrCappedOrNoLongerFits) {
  const Member host = enrol("two", gpu_host(2));
  occupy(host, 1);
  const std::function<void(const TaskId&)> endings[] = {
      [&](const TaskId& large) { lifecycle().cancel(a_, large); },
      [&](const TaskId&) { steer(host, {}, false); },
      [&](const TaskId&) { set_share(a_, {.max_running = 0}); },
  };
  for (const auto& end_hold : endings) {
    steer(host, {"fast"}, false);
    const TaskId large = submit(a_, "gpus = 2\ntags = 'fast'");
    const TaskId small = submit(b_, "gpus = 1");
    Claim parked = park(host);
    EXPECT_EQ(kinds(b_, small, host), "gpu_held");
    end_hold(large);
    EXPECT_EQ(answer_to(parked), small);
    lifecycle().cancel(a_, large);
    lifecycle().cancel(b_, small);
  }
}

TEST_F(GpuCounting, AHoldLeavesAHostThatGoesOffline) {
  const Member gone = enrol("gone", gpu_host(2));
  const Member stays = enrol("stays", gpu_host(2));
  occupy(gone, 1);
  occupy(stays, 1);
  submit(a_, "gpus = 2");
  EXPECT_FALSE(claim(gone));
  pass(scheduler().terms().lease);
  submit(a_, "gpus = 1");
  EXPECT_FALSE(claim(stays)) << "it should have taken the hold over";
}

TEST_F(GpuCounting, AMixedLoadNeverOverfillsAHostAndAllOfItRuns) {
  std::mt19937 random(testing::UnitTest::GetInstance()->random_seed());
  SCOPED_TRACE("--gtest_random_seed=" + std::to_string(testing::UnitTest::GetInstance()->random_seed()));
  const std::vector<Member> hosts{enrol("x", gpu_host(2)), enrol("y", gpu_host(4)), enrol("z", gpu_host(4))};
  set_share(b_, {.weight = 2, .max_running = 4});
  constexpr int kTasks = 150;
  std::map<TaskId, int> gpus;
  std::map<WorkerId, int> used;
  std::vector<Started> running;
  int finished = 0;
  for (int step = 0; finished < kTasks && step < 100 * kTasks; ++step) {
    if (gpus.size() < kTasks) {
      const int count = static_cast<int>(random() % 5);
      const std::string fields =
          "gpus = " + std::to_string(count) + "\npriority = " + std::to_string(random() % 3);
      gpus.emplace(submit(random() % 2 == 0 ? a_ : b_, fields), count);
    }
    const Member& host = hosts[random() % hosts.size()];
    if (const auto offer = claim(host)) {
      running.push_back(confirm(host, *offer));
      ASSERT_LE(used[host.identity.id] += gpus.at(offer->task), std::ssize(host.profile.gpus));
      ASSERT_LE(std::ranges::count(running, b_, &Started::company), 4);
    } else if (!running.empty()) {
      std::swap(running[random() % running.size()], running.back());
      used[running.back().worker.id] -= gpus.at(running.back().task);
      finish(running.back());
      running.pop_back();
      ++finished;
    }
  }
  EXPECT_EQ(finished, kTasks);
}

}  // namespace
}  // namespace trimus::coordinator
