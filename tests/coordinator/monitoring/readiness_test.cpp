#include "coordinator/store/store_meters.h"
#include "shared/text/units.h"
#include "tests/coordinator/harness.h"
#include "tests/support/instance.h"
#include "tests/support/machine.h"
#include "tests/support/small_disk.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

Verdict ask(http::ClientOptions options, const char* path) {
  options.bearer_token.clear();
  return verdict_of([&] { EXPECT_EQ(http::Client(options).get(path).at("status"), "ok"); });
}

TEST(SqliteReadiness, FailsOnAFullDiskAndReturnsWithRoom) {
  SKIP_UNLESS_ROOT();
  test::Instance instance;
  instance.coordinator().kill_and_wait();
  const test::SmallDisk disk(instance.directory() / "coordinator", 32 * kMiB);
  instance.start_coordinator();
  const http::ClientOptions api = instance.api_options();
  const auto comes_to_be = [&](int status) {
    return test::eventually([&] { return ask(api, "/readyz").status == status; });
  };
  const auto submit = [&] { return verdict_of([&] { http::Client(api).post(kTasks, task_with()); }).status; };
  EXPECT_EQ(ask(api, "/readyz").status, 200);

  disk.leave_bytes(0);
  ASSERT_TRUE(comes_to_be(503)) << "it notices with no other traffic";
  EXPECT_THAT(ask(api, "/readyz").message, HasSubstr("disk is full"));
  EXPECT_EQ(submit(), 503);
  EXPECT_EQ(ask(api, "/healthz").status, 200);
  std::string metrics;
  http::Client(api).download("/metrics", [&](std::string_view piece) { metrics += piece; });
  EXPECT_THAT(metrics, testing::ContainsRegex("\ntrimus_store_failures_total [1-9]"));
  EXPECT_THAT(metrics, HasSubstr("trimus_tasks_submitted_total{company=\"default\"} 0\n"));

  disk.empty();
  EXPECT_TRUE(comes_to_be(200));
  EXPECT_EQ(submit(), 200);
}

TEST(SqliteReadiness, AfterAFailureNeedsRoomForMoreThanItsOwnRow) {
  SKIP_UNLESS_ROOT();
  const TemporaryDirectory directory;
  const test::SmallDisk disk(directory.path(), 16 * kMiB);
  // The mount is this thread's, and so that of the writer which it starts.
  Store store(directory.path() / "store.db");
  Deadline now = Clock::now();
  const auto probe = [&] { store.probe(now += 1s).get(); };

  disk.leave_bytes(0);
  EXPECT_THROW(probe(), StoreFull);
  disk.leave_bytes(256 * kKiB);
  EXPECT_THROW(probe(), StoreFull);
  EXPECT_NO_THROW(
      store.write([](Transaction& db) { insert_company(db, CompanyId::parse("small"), wall_now()); }));
  disk.leave_bytes(2 * kMiB);
  EXPECT_NO_THROW(probe());
}

TEST(Readiness, FailsWhileTheStoreIsStuck) {
  const TestCoordinator coordinator;
  auto intruder = coordinator.store.connect()(Connection::Mode::write);
  intruder->begin();
  intruder->run("SELECT 1", {});
  const Verdict stuck = ask(coordinator.options(), "/readyz");
  EXPECT_EQ(stuck.status, 503);
  EXPECT_THAT(stuck.message, HasSubstr("store"));
  EXPECT_EQ(ask(coordinator.options(), "/healthz").status, 200);
  intruder.reset();
  EXPECT_TRUE(test::eventually([&] { return ask(coordinator.options(), "/readyz").status == 200; }));
}

TEST(Readiness, CostsOneWriteASecondHoweverManyAsk) {
  const TemporaryDirectory directory;
  const TestStore place(directory.path() / "store.db");
  Store store(place.connect());
  const Deadline start = Clock::now();
  for (int i = 0; i < 200; ++i) store.probe(start + i * 10ms).get();
  EXPECT_EQ(store.meters().commits.read().count, 2U);
}

}  // namespace
}  // namespace trimus::coordinator
