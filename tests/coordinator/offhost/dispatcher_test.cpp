// An off-host run has the guarantees of any other.
#include <nlohmann/json.hpp>

#include "coordinator/offhost/local_source.h"
#include "coordinator/store/dispatch_journal.h"
#include "coordinator/store/results.h"
#include "coordinator/store/store_meters.h"
#include "coordinator/tasks/file_parts.h"
#include "shared/http/error.h"
#include "shared/os/io.h"
#include "tests/coordinator/offhost/dispatch_fixture.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;
using test::eventually;
using testing::HasSubstr;

const std::string kLambda = "agent = 'fn'\n";
const std::string kToLab = "adapter_config.peer = 'lab'\n";

using Dispatch = DispatchFixture;

TEST_F(Dispatch, StoresTheResultAndALogOfAnySize) {
  const std::string line(5 * kMiB + 1, 'x');
  start([&](Job& job) {
    job.log(Stream::out, line);
    job.log(Stream::notice, "no \x1b[2J");
    return succeed(job);
  });
  const TaskId task = submit(kLambda);
  EXPECT_EQ(failure_of(task), "succeeded");
  EXPECT_TRUE(log_of(task) == line + "no \\x1b[2J\n");
  const auto run = last_run(task);
  EXPECT_EQ(store_.read([&](Snapshot& db) { return find_result(db, run); }).value().text, "did it");
  EXPECT_TRUE(eventually([&] {
    return store_.read([&](Snapshot& db) { return list_open_journal_entries(db, a_, run.worker).empty(); });
  }));
}

TEST_F(Dispatch, ALogPastItsLimitKeepsItsStartItsEndAndItsNotices) {
  limits_.log_size = 64 * kKiB;
  start([&](Job& job) {
    job.log(Stream::out, "first\n" + std::string(kMiB, 'x'));
    job.log(Stream::notice, "in between");
    job.log(Stream::out, std::string(kMiB, 'x') + "\nlast\n");
    return succeed(job);
  });
  const TaskId task = submit(kLambda);
  EXPECT_EQ(await_end(task).result.value().incomplete.at(0).reason, Omission::kSizeLimit);
  const std::string log = log_of(task);
  EXPECT_TRUE(log.starts_with("first\n") && log.ends_with("\nlast\n"));
  EXPECT_NE(log.find("in between\n"), log.npos);
  EXPECT_LT(log.size(), 65 * kKiB);
}

TEST_F(Dispatch, ARestartWhileTheEndOfALogIsHeldSaysThatOutputMayBeMissing) {
  limits_.log_size = 64 * kKiB;
  start([&](Job& job) {
    job.log(Stream::out, std::string(60 * kKiB, 'x'));
    return hang(job);
  });
  const TaskId task = submit(kLambda);
  ASSERT_TRUE(eventually([&] { return hanging_ == 1; }));
  start();
  EXPECT_EQ(await_end(task).result.value().incomplete.at(0).reason, Omission::kInterrupted);
}

TEST_F(Dispatch, CancelAndTimeoutStopTheExecutor) {
  start(hanging());
  const TaskId cancelled = submit(kLambda + "max_attempts = 3");
  ASSERT_TRUE(eventually([&] { return hanging_ == 1; }));
  lifecycle().cancel(a_, cancelled);
  EXPECT_EQ(failure_of(cancelled), "cancelled cancelled");
  EXPECT_EQ(last_cause_, StopCause::cancelled);
  EXPECT_EQ(stored(cancelled).attempts, 1);

  EXPECT_EQ(failure_of(submit(kLambda + "timeout_seconds = 1")), "timed_out timeout");
}

TEST_F(Dispatch, AnExecutorThatThrowsIsTriedMaxAttemptsTimes) {
  std::atomic<int> calls = 0;
  start([&](Job& job) -> Outcome {
    EXPECT_EQ(job.facts().attempt, ++calls);
    throw std::runtime_error("broken");
  });
  EXPECT_EQ(failure_of(submit(kLambda + "max_attempts = 3")), "failed dispatch_error");
  EXPECT_EQ(calls, 3);
}

TEST_F(Dispatch, ARestartResumesTheSameRunWithItsStateAndLog) {
  start(hanging());
  const TaskId task = submit(kLambda);
  ASSERT_TRUE(eventually([&] { return hanging_ == 1; }));
  const RunId run = last_run(task).id;
  stop();
  EXPECT_EQ(last_cause_, StopCause::detached);
  EXPECT_EQ(stored(task).status.state, State::running);

  start([&](Job& job) {
    EXPECT_TRUE(job.facts().resumed);
    EXPECT_EQ(job.facts().run, run);
    EXPECT_EQ(job.state(), "begun");
    EXPECT_EQ(job.log_size(), 7U);
    job.log(Stream::out, "after\n");
    return succeed(job);
  });
  EXPECT_EQ(failure_of(task), "succeeded");
  EXPECT_EQ(stored(task).attempts, 1);
  EXPECT_EQ(log_of(task), "before\nafter\n");
}

TEST_F(Dispatch, ACancelFromBeforeThePeerIsPutAgainReachesTheResumedRun) {
  const PeerHost lab = peer("lab");
  start();
  dispatchers().put_peer(lab, hanging());
  const TaskId task = submit(kToLab);
  ASSERT_TRUE(eventually([&] { return hanging_ == 1; }));
  start();
  lifecycle().cancel(a_, task);
  dispatchers().put_peer(lab, hanging());
  EXPECT_EQ(failure_of(task), "cancelled cancelled");
  EXPECT_EQ(hanging_, 2) << "the executor must get to end what it began";
}

TEST_F(Dispatch, ATimeoutCountsTheTimeBeforeARestart) {
  start(hanging());
  const TaskId task = submit(kLambda + "timeout_seconds = '1h'");
  ASSERT_TRUE(eventually([&] { return hanging_ == 1; }));
  stop();
  const WorkerId host = last_run(task).worker;
  store_.write([&](Transaction& db) {
    JournalEntry entry = list_open_journal_entries(db, a_, host).at(0);
    entry.started_at -= 2h;
    save_journal_entry(db, entry);
  });
  start(hanging());
  EXPECT_EQ(failure_of(task), "timed_out timeout");
}

TEST_F(Dispatch, ARunThatWasGivenUpIsStoppedAsSuperseded) {
  terms_.lease = 3s;  // Only a heartbeat that lists the run is told, and the first does not.
  start(hanging());
  const TaskId task = submit(kLambda);
  ASSERT_TRUE(eventually([&] { return hanging_ == 1; }));
  last_cause_ = StopCause::detached;
  EXPECT_TRUE(eventually([&] {
    place_.age_leases(24h);
    lifecycle().expire_leases(Clock::now(), Clock::now() + 24h);
    return last_run(task).reported;
  }));
  EXPECT_EQ(last_cause_, StopCause::superseded);
  EXPECT_EQ(failure_of(task), "lost worker_lost");
}

TEST_F(Dispatch, WhereTheStoreIsSharedOneThatHasLostTheDutyStartsNothing) {
  start();
  store_.write([&](Transaction& db) { delete_coordinator(db, coordinator_); });
  const TaskId task = submit(kLambda);
  if (place_.database_url()) {
    // Its heartbeat and its offer, and then a write to the journal and the repeat of that.
    const auto writes = [&] { return store_.meters().writes.read().count; };
    ASSERT_TRUE(eventually([&, before = writes()] { return writes() >= before + 4; }));
    EXPECT_EQ(stored(task).attempts, 0);
    store_.write([&](Transaction& db) {
      insert_coordinator(db, coordinator_, "", 1h);
      offer_to_dispatch(db, coordinator_);
    });
  }
  EXPECT_EQ(failure_of(task), "succeeded");
}

TEST_F(Dispatch, FullSlotsDelayNoOtherCompanyOrPeer) {
  limits_.lambda_calls = 2;
  limits_.peer_runs = 1;
  start([&](Job& job) { return job.facts().company == a_ ? hang(job) : succeed(job); });
  dispatchers().put_peer(peer("lab"), hanging());
  dispatchers().put_peer(peer("quick"), succeed);
  const TaskId first = submit(kLambda);
  submit(kLambda);
  submit(kToLab);
  ASSERT_TRUE(eventually([&] { return hanging_ == 3; }));
  const TaskId third = submit(kLambda);
  const TaskId second_for_lab = submit(kToLab);

  EXPECT_EQ(await_end(submit(kLambda, b_), b_).status.state, State::succeeded);
  EXPECT_EQ(failure_of(submit("adapter_config.peer = 'quick'")), "succeeded");
  EXPECT_EQ(waiting_reason(third), "the company's lambda dispatcher has no free slot (limits.lambda_calls)");
  EXPECT_EQ(waiting_reason(second_for_lab), "the peer lab has no free slot");
  lifecycle().cancel(a_, first);
  EXPECT_TRUE(eventually([&] { return stored(third).status.state == State::running; }));
}

TEST_F(Dispatch, TheCompanysCapAndAQueueTimeoutHold) {
  start(hanging());
  scheduler().share_changed(a_, {.max_running = 1}, Clock::now());
  submit(kLambda);
  ASSERT_TRUE(eventually([&] { return hanging_ == 1; }));
  const TaskId task = submit(kLambda + "queue_timeout_seconds = 60");
  EXPECT_THAT(waiting_reason(task), HasSubstr("max_running 1"));
  lifecycle().expire_queued_tasks(Clock::now() + 2min);
  EXPECT_EQ(failure_of(task), "timed_out queue_timeout");
}

TEST_F(Dispatch, ASecretReachesTheExecutorButNotTheLogOrTheOutcome) {
  set_secret("FN_AUTH", "Bearer hunter2hunter2");
  define_agent(a_, "fn", "adapter_config = {endpoint_url = 'https://fn.example', auth_header = 'FN_AUTH'}");
  start([](Job& job) {
    EXPECT_EQ(job.facts().secrets, (Environment{{"FN_AUTH", "Bearer hunter2hunter2"}}));
    job.log(Stream::out, "got hunter2");
    job.conceal("LATER", "swordfish");
    job.log(Stream::out, "hunter2 and swordfish, hunt");
    return Outcome{.state = State::failed, .failure = Failure{"endpoint_rejected", "bad hunter2hunter2"}};
  });
  const TaskId task = submit(kLambda);
  EXPECT_EQ(await_end(task).status.failure.value().message, "bad [redacted FN_AUTH]");
  EXPECT_EQ(log_of(task), "got [redacted FN_AUTH] and [redacted LATER], [redacted]");
}

TEST_F(Dispatch, AWholeLogMayEndLikeTheStartOfASecret) {
  start([](Job& job) {
    job.conceal("KEY", "hunter2hunter2");
    job.log(Stream::out, "a good hunt");
    return succeed(job);
  });
  const TaskId task = submit(kLambda);
  EXPECT_EQ(failure_of(task), "succeeded");
  EXPECT_EQ(log_of(task), "a good hunt");
}

TEST_F(Dispatch, AWorkspaceGoesOutAndFilesComeBack) {
  const std::string archive(5 * kMiB, 'w');
  const auto identity = protocol::FileIdentity::of(memory_file("upload", archive).get());
  ASSERT_TRUE(
      receive_part(store_, {.company = a_, .owner = admin_.id, .identity = identity, .bytes = archive})
          .complete);
  limits_.artifacts_size = archive.size();
  start();
  dispatchers().put_peer(peer("lab"), [&](Job& job) {
    job.store_file(FileKind::patch,
                   job.fetch_workspace(job.facts().spec.workspace.value().upload.value()).get());
    job.store_file(FileKind::patch, memory_file("again", "another").get());
    job.store_file(FileKind::artifacts, memory_file("large", archive + "!").get());
    return succeed(job);
  });
  const TaskId task = submit(kToLab + "workspace.upload = '" + identity.sha256 + "'");
  EXPECT_EQ(failure_of(task), "succeeded");
  const auto run = last_run(task);
  const auto files = store_.read([&](Snapshot& db) { return list_run_files(db, run); });
  ASSERT_EQ(files.size(), 1U);
  EXPECT_EQ(files[0].identity, identity);
  EXPECT_THAT(log_of(task), HasSubstr("limits.artifacts_size"));
  EXPECT_EQ(stored(task).result.value().incomplete.at(0).part, Omission::Part::artifacts);
}

TEST_F(Dispatch, RemovingAPeerEndsItsRunsAndStrandsNothingSilently) {
  limits_.peer_runs = 1;
  const PeerHost lab = peer("lab");
  start();
  dispatchers().put_peer(lab, hanging());
  const TaskId running = submit(kToLab);
  ASSERT_TRUE(eventually([&] { return hanging_ == 1; }));
  const TaskId queued = submit(kToLab);
  dispatchers().remove_peer(lab.id);
  EXPECT_EQ(failure_of(running), "lost peer_revoked");
  EXPECT_THAT(waiting_reason(queued), HasSubstr("the peer lab is gone"));
  EXPECT_THAT(refusal_of(kToLab), HasSubstr("has no peer"));

  dispatchers().put_peer(lab, succeed);
  EXPECT_EQ(failure_of(queued), "succeeded");
}

// Each confirm and report takes effect, and every other one loses its reply.
class LossySource : public WorkSource {
 public:
  explicit LossySource(std::unique_ptr<WorkSource> real) : real_(std::move(real)) {}

  protocol::HelloReply hello(const protocol::Hello& hello) override {
    greeted_ = true;
    return real_->hello(hello);
  }
  protocol::SyncReply sync(const protocol::Sync& call) override {
    if (call.claims && !greeted_) throw http::Error(409, protocol::code::kHelloRequired, "who is it?");
    return call.free_runs.empty() ? real_->sync(call) : lossy(real_->sync(call));
  }
  protocol::ReportReply report(const protocol::Report& report) override {
    return lossy(real_->report(report));
  }
  void fetch_workspace(const CompanyId& company, const RunId& run, const std::string& sha256,
                       int fd) override {
    real_->fetch_workspace(company, run, sha256, fd);
  }
  protocol::PartReply send_part(const CompanyId& company, const RunId& run, FileKind kind,
                                const protocol::FileIdentity& file, std::uint64_t offset,
                                std::string bytes) override {
    return lossy(real_->send_part(company, run, kind, file, offset, std::move(bytes)));
  }
  void interrupt() override { real_->interrupt(); }

 private:
  template <class Reply>
  Reply lossy(Reply reply) {
    if (calls_++ % 2 == 0) throw http::Unreachable("the link was cut");
    return reply;
  }

  std::unique_ptr<WorkSource> real_;
  std::atomic<bool> greeted_ = false;
  std::atomic<int> calls_ = 0;
};

class SourceThatKeepsNoPart final : public LossySource {
 public:
  using LossySource::LossySource;
  protocol::PartReply send_part(const CompanyId& /*company*/, const RunId& /*run*/, FileKind /*kind*/,
                                const protocol::FileIdentity& /*file*/, std::uint64_t /*offset*/,
                                std::string /*bytes*/) override {
    return {};
  }
};

class BadSource : public DispatchFixture {
 protected:
  template <class Source, class Execute>
  Dispatcher dispatch_from(Execute execute) {
    start();
    const Worker host{.identity = {WorkerId::generate(), "lab", {a_}},
                      .profile = HostProfile{.kind = HostKind::peer, .peer = "lab"}};
    scheduler().worker_enrolled(host);
    return Dispatcher(
        store_, {b_, host.identity.id, "the link", 1, directory_.path(), coordinator_},
        std::make_unique<Source>(make_local_source(store_, scheduler(), lifecycle(), limits_, host)),
        std::move(execute));
  }
};

TEST_F(BadSource, ThatNeverTakesAFileFailsTheRun) {
  const Dispatcher dispatcher = dispatch_from<SourceThatKeepsNoPart>([&](Job& job) {
    job.store_file(FileKind::patch, memory_file("patch", "diff").get());
    return succeed(job);
  });
  EXPECT_EQ(failure_of(submit(kToLab)), "failed dispatch_error");
}

TEST_F(BadSource, ThatLosesRepliesStillGivesOneRunAndOneLog) {
  std::atomic<int> runs = 0;
  const Dispatcher dispatcher = dispatch_from<LossySource>([&](Job& job) {
    ++runs;
    job.log(Stream::out, "one\n");
    job.store_file(FileKind::patch, memory_file("patch", "diff").get());
    job.log(Stream::err, "two\n");
    return succeed(job);
  });
  const TaskId task = submit(kToLab + "max_attempts = 2");
  EXPECT_EQ(failure_of(task), "succeeded");
  EXPECT_EQ(log_of(task), "one\ntwo\n");
  EXPECT_EQ(runs, 1);
}

}  // namespace
}  // namespace trimus::coordinator
