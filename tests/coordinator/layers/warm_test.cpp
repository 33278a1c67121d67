#include "coordinator/scheduler/warm_hosts.h"
#include "tests/coordinator/layers/fixture.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;

class Warm : public TaskFiles {
 protected:
  static auto parked(const TestWorker& worker) {
    return HeldPoll([&worker] { return worker.claim(40s).value().task.str(); });
  }

  // Whether the task goes to `worker_` although another has waited longer.
  bool passes_the_line(http::Client& client, const Json& request) {
    auto longest = parked(cold_);
    auto latest = parked(worker_);
    const std::string task = submit(client, request);
    const std::string other = coordinator_.submit();
    longest.get();
    const bool has_passed = latest.get() == task;
    for (const std::string& id : {task, other}) act(admin(), id, "cancel");
    return has_passed;
  }

  TestWorker cold_{coordinator_, "cold"};
};

TEST_F(Warm, AWorkerThatRanTheSubmittersSourceComesFirst) {
  allow_repository();
  const Json clone{{"workspace", {{"git", kRepository}}}};
  for (const Json& request : {with_layers(alice_, {"first"}), clone}) {
    submit(alice_, request);
    next_run().finish();
  }
  EXPECT_TRUE(passes_the_line(alice_, with_layers(alice_, {"first", "an edit"})));
  EXPECT_TRUE(passes_the_line(alice_, clone));
  EXPECT_FALSE(passes_the_line(alice_, with_layers(alice_, {"another"})));
  EXPECT_FALSE(passes_the_line(bob_, with_layers(bob_, {"first"})));
}

TEST_F(Warm, ATaskNeverWaitsForOne) {
  const Json request = with_layers(alice_, {"first"});
  submit(alice_, request);
  next_run().finish();
  auto free = parked(cold_);
  const std::string task = submit(alice_, request);
  EXPECT_EQ(free.get(), task);
}

TEST(WarmHosts, ForgetsWhatHasGoneUnusedLongest) {
  WarmHosts warm;
  const WorkerId host = WorkerId::generate();
  for (std::size_t i = 0; i < WarmHosts::kMostSources; ++i) warm.note(std::to_string(i), host);
  warm.note("0", host);
  warm.note("one more", host);
  EXPECT_THAT(warm.find("0"), testing::ElementsAre(host));
  EXPECT_THAT(warm.find("1"), testing::IsEmpty());

  for (std::size_t i = 0; i < WarmHosts::kMostHosts; ++i) warm.note("0", WorkerId::generate());
  EXPECT_EQ(warm.find("0").size(), WarmHosts::kMostHosts);
  EXPECT_THAT(warm.find("0"), testing::Not(testing::Contains(host)));
}

}  // namespace
}  // namespace trimus::coordinator
