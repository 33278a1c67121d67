// What happens at one coordinator reaches those who wait at another.
#include "shared/text/encoding.h"
#include "tests/coordinator/cluster/cluster_fixture.h"
#include "tests/coordinator/stored_files.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;
using test::eventually;
using testing::HasSubstr;

using Crossing = Cluster;

TEST_F(Crossing, ATaskIsSubmittedToOneClaimedThroughASecondAndFollowedThroughAThird) {
  const TestWorker worker(b_, "host");
  HeldPoll claim([&] { return worker.claim(40s); });
  const std::string task = a_.submit();
  const RunId run = RunId::generate();
  worker.confirm(claim.get().value(), run);

  const std::string path = kTasks + "/" + task;
  HeldPoll tail([&] { return c_.as_operator().get(path + "/log", {{"wait", "40"}}); });
  worker.report(run, {{0, Stream::out, "live"}});
  EXPECT_EQ(tail.get()["chunks"][0]["data"], to_base64("live"));
  HeldPoll ending([&] { return c_.as_operator().get(path, {{"wait", "40"}}); });
  worker.report(run, {}, exited(3));
  EXPECT_EQ(ending.get()["exit_code"], 3);
}

TEST_F(Crossing, AQuotaCountsWhatEveryCoordinatorStoredAndADeletionWakesTheWorker) {
  const TestWorker worker(b_, "host");
  a_.as_operator().post("/v1/companies/default", {{"storage", "1m"}});
  const Json large{{"prompt", std::string(600 * kKiB, 'x')}};
  const std::string task = b_.submit(large);
  EXPECT_EQ(verdict_of([&] { c_.submit(large); }).code, "storage_full");

  const RunId run = worker.start_next();
  Outcome outcome = exited(0);
  outcome.result.emplace().resumable = true;
  worker.report(run, {}, outcome);
  HeldPoll order([&] { return worker.heartbeat(); });
  a_.as_operator().remove(kTasks + "/" + task);
  order.get();
  EXPECT_EQ(worker.heartbeat().stop.at(0).run, run);
  EXPECT_EQ(verdict_of([&] { c_.submit(large); }).status, 200);
}

TEST_F(Crossing, AnUploadGoesOnThroughAnyOfThemAndThroughAllAtOnce) {
  const std::string token = c_.profile().at("token");
  std::array clients{http::Client(a_.options(token)), http::Client(b_.options(token)),
                     http::Client(c_.options(token))};
  const std::string in_turn = random_bytes(4 * kMiB);
  for (std::size_t i = 0; i < 4; ++i) {
    EXPECT_EQ(send_upload_part(clients.at(i % 3), in_turn, i * kMiB, kMiB),
              i == 3 ? -1 : static_cast<std::int64_t>((i + 1) * kMiB));
  }
  EXPECT_TRUE(upload_reaches_a_worker(c_, in_turn));

  const std::string at_once = random_bytes(4 * kMiB);
  std::vector<std::future<void>> senders;
  senders.reserve(clients.size());
  for (std::size_t i = 0; i < clients.size(); ++i) {
    senders.push_back(std::async(std::launch::async, [&, i] {
      std::int64_t offset = 0;
      for (int parts = 0; parts < 100 && offset >= 0; ++parts)
        offset =
            send_upload_part(clients.at(i), at_once, static_cast<std::size_t>(offset), (i + 1) * 100'003);
      EXPECT_EQ(offset, -1);
    }));
  }
  for (auto& sender : senders) sender.get();
  EXPECT_TRUE(upload_reaches_a_worker(c_, at_once));
}

TEST_F(Crossing, ACancelARuleAndARevocationEachWakeAHeartbeatThatIsHeldElsewhere) {
  TestWorker worker(b_, "host");
  const std::string task = b_.submit();
  const RunId run = worker.start_next();

  HeldPoll for_cancel([&] { return worker.heartbeat({run}); });
  a_.as_operator().post(kTasks + "/" + task + "/cancel", Json::object());
  EXPECT_EQ(for_cancel.get().stop.at(0).reason, "cancelled");
  worker.report(run, {}, Outcome{State::cancelled, {}, Failure{reason::kCancelled, "stopped"}});

  HeldPoll for_rule([&] { return worker.heartbeat(); });
  c_.as_operator().post(kEgress + "/rules", {{"rules", {"example.com"}}});
  const protocol::Policy policy = for_rule.get().policies.at(0);
  EXPECT_EQ(policy.rules.size(), 1U);
  worker.policies[policy.company] = policy.version;

  HeldPoll for_revocation([&] { return verdict_of([&] { worker.heartbeat(); }).code; });
  a_.as_operator().post("/v1/workers/host/revoke", Json::object());
  EXPECT_EQ(for_revocation.get(), "worker_revoked");
}

TEST_F(Crossing, ADrainAndAGrantedTagSteerClaimsEverywhere) {
  const TestWorker worker(b_, "host");
  a_.as_operator().post("/v1/workers/host/drain", Json::object());
  b_.submit({{"tags", "rare"}});
  HeldPoll claim([&] { return worker.claim(40s); });
  c_.as_operator().post("/v1/workers/host/tags", {{"add", {"rare"}}});
  catch_up(b_);
  EXPECT_THAT(b_.list(kTasks)[0]["waiting_reason"].get<std::string>(), HasSubstr("drained"));
  a_.as_operator().post("/v1/workers/host/resume", Json::object());
  EXPECT_TRUE(claim.get());
}

TEST_F(Crossing, AWorkersNewSessionEndsItsOldOneAtEveryCoordinator) {
  const TestWorker former(a_, "host");
  HeldPoll held([&] { return verdict_of([&] { former.heartbeat(); }).code; });
  TestWorker restarted = former.at(b_);
  restarted.session = SessionId::generate();
  restarted.hello();
  EXPECT_EQ(held.get(), "session_replaced");
  EXPECT_EQ(verdict_of([&] { former.at(c_).hello(); }).code, "session_replaced");
}

TEST_F(Crossing, ACopyOfAWorkerIsRefusedAtAnotherCoordinatorAndAllShowIt) {
  TestWorker original(a_, "host");
  original.boot_id = "here";
  original.session = SessionId::generate();
  original.hello();
  TestWorker copy = original.at(b_);
  copy.boot_id = "there";
  copy.session = SessionId::generate();

  HeldPoll prompted([&] { return original.heartbeat(); });
  EXPECT_EQ(verdict_of([&] { copy.hello(); }).code, "identity_contested");
  prompted.get();
  HeldPoll alive([&] { return verdict_of([&] { original.heartbeat(); }); });
  EXPECT_TRUE(eventually([&] { return verdict_of([&] { copy.hello(); }).code == "identity_in_use"; }));
  catch_up(c_);
  EXPECT_FALSE(worker_at(c_).at("conflict").is_null());
  a_.stop();
}

TEST_F(Crossing, ACoordinatorThatStartsLaterLearnsWhoIsOnlineAndTakesItsCalls) {
  const TestWorker worker(a_, "host");
  HeldPoll roll_call([&] { return worker.heartbeat(); });
  TestCoordinator late(member());
  roll_call.get();
  EXPECT_EQ(worker_at(late)["state"], "offline");
  HeldPoll next([&] { return verdict_of([&] { worker.heartbeat(); }); });
  EXPECT_TRUE(eventually([&] { return worker_at(late)["state"] == "online"; }));
  late.submit();
  EXPECT_TRUE(worker.at(late).claim()) << "with no hello of its own";
  a_.stop();
}

TEST_F(Crossing, AnInvitationNamesEveryCoordinatorThatRuns) {
  const auto urls = [&] { return b_.as_operator().post("/v1/invitations", Json::object()).at("urls"); };
  EXPECT_EQ(urls().size(), 3U);
  EXPECT_EQ(urls()[0], b_.profile()["url"]);
  c_.stop();
  EXPECT_EQ(urls(), Json::array({b_.profile()["url"], a_.profile()["url"]}));
}

TEST_F(Crossing, WhatWasCommittedWhileAListenerWasCutOffIsCaughtUp) {
  const TestWorker worker(b_, "host");
  HeldPoll claim([&] { return worker.claim(40s); });
  // Sessions that are open stay, so the first coordinator goes on, and the two that came after it are shut
  // out.
  database_.psql("ALTER ROLE trimus CONNECTION LIMIT 0");
  database_.psql(
      "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'trimus' AND "
      "backend_start > (SELECT to_timestamp(MIN(created_at) / 1000.0) FROM tokens)");
  const std::string task = a_.submit();
  database_.psql("ALTER ROLE trimus CONNECTION LIMIT -1");
  EXPECT_EQ(claim.get().value().task.str(), task);
}

TEST_F(Crossing, OneThatCannotCatchUpReadsTheStoreAgain) {
  TestWorker worker(b_, "host", sandbox_host({}, 2));
  const std::string running = b_.submit();
  const RunId run = worker.start_next();
  const std::string vanishing = b_.submit();
  const std::string waiting = b_.submit();

  database_.psql(
      "BEGIN; SELECT pg_advisory_xact_lock(x'7472696D7573'::bigint); DELETE FROM news_log; "
      "UPDATE tasks SET state = 'cancelled', ended_at = 1 WHERE id = '" +
      vanishing + "'; COMMIT");
  catch_up(b_);
  EXPECT_EQ(verdict_of([&] { worker.claim(); }).code, "hello_required");
  worker.hello();
  EXPECT_EQ(worker.claim().value().task.str(), waiting);
  worker.report(run, {}, exited(0));
  EXPECT_EQ(a_.show(running)["state"], "succeeded");
}

class ShortLeases : public Cluster {
 protected:
  ShortLeases() : Cluster({.lease = 2s, .lost_after = 2s}) {}

  // By the database's clock.
  void await_lapse_of_first_lease() const {
    const std::string end = database_.psql("SELECT started_at + 3000 FROM runs");
    EXPECT_TRUE(eventually(
        [&] { return database_.psql("SELECT EXTRACT(EPOCH FROM now()) * 1000 > " + end) == "t"; }));
  }
};

TEST_F(ShortLeases, ALeaseThatIsRenewedAtOneCoordinatorLapsesAtNoneUntilItsWorkerFallsSilent) {
  const TestWorker worker(a_, "host");
  const std::string task = a_.submit({{"max_attempts", 2}});
  const RunId run = worker.start_next();
  {
    const std::jthread renewing([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) worker.at(b_).heartbeat({run});
    });
    await_lapse_of_first_lease();
    for (TestCoordinator* at : {&a_, &c_}) {
      EXPECT_EQ(at->show(task)["state"], "running");
      EXPECT_EQ(at->show(task)["unreachable"], false);
    }
  }
  EXPECT_TRUE(eventually([&] { return c_.show(task)["state"] == "queued"; }));
  EXPECT_EQ(c_.show(task)["runs"].size(), 1U);
  EXPECT_EQ(worker.heartbeat({run}).stop.at(0).reason, "superseded");
}

TEST_F(ShortLeases, TheDatabasesClockHasTheLastWord) {
  const TestWorker worker(a_, "host");
  const std::string task = a_.submit({{"max_attempts", 2}});
  worker.start_next();
  database_.psql("UPDATE runs SET lease_ends_at = lease_ends_at + 3600000");
  await_lapse_of_first_lease();
  EXPECT_EQ(b_.show(task)["state"], "running");
  database_.psql("UPDATE runs SET lease_ends_at = lease_ends_at - 3600000");
  EXPECT_TRUE(eventually([&] { return b_.show(task)["state"] == "queued"; }));
}

}  // namespace
}  // namespace trimus::coordinator
