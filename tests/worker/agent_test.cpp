// The real trimus-worker, against a coordinator that misbehaves on request.
#include <atomic>
#include <csignal>
#include <future>
#include <nlohmann/json.hpp>

#include "tests/support/expectations.h"
#include "tests/support/worker_host.h"
#include "tests/worker/scripted_coordinator.h"

namespace trimus::test {
namespace {

using namespace std::chrono_literals;
using protocol::Report;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

constexpr const char* kStart = ScriptedCoordinator::kStart;

TaskSpec shell(const std::string& script, Adapter adapter = Adapter::local) {
  return {.adapter = adapter, .config = {.command = {"sh", "-c", script}}};
}

[[noreturn]] void lose_reply() { throw http::Error(502, "bad_gateway", "the reply was lost"); }

class Agent : public testing::Test {
 protected:
  explicit Agent(std::set<CompanyId> companies = {CompanyId::initial()})
      : coordinator_(std::move(companies)) {}

  CommandResult join(const std::string& fingerprint, const std::string& secret, bool force = false) {
    if (!host_) host_.emplace(WorkerOptions{});
    std::vector<std::string> line{"join", coordinator_.url(), "--fingerprint", fingerprint, "--secret",
                                  secret, "--name",           "tested"};
    if (force) line.emplace_back("--force");
    return host_->call(line);
  }
  CommandResult join() { return join(coordinator_.fingerprint(), ScriptedCoordinator::kSecret); }

  void start(const std::string& config = "", const std::string& local_adapters = "allow") {
    host_.emplace(
        WorkerOptions{.config = config, .environment = {{"TRIMUS_LOCAL_ADAPTERS", local_adapters}}});
    const CommandResult joined = join();
    if (joined.status != 0) throw std::runtime_error(joined.err);
    host_->start();
  }

  TaskId queue(const TaskSpec& spec, const CompanyId& company = CompanyId::initial()) {
    return coordinator_.queue(to_text(spec.to_json()), company);
  }
  HeardRun run(const TaskSpec& spec) { return coordinator_.await_outcome(queue(spec)); }
  // Returns once the script has printed "ready".
  TaskId begin(const TaskSpec& spec) {
    TaskId task = queue(spec);
    if (!coordinator_.await_output(task, "ready")) throw std::runtime_error("the task never became ready");
    return task;
  }

  // A script's line that blocks until open_gate().
  std::string gate() const { return "until [ -e " + file("gate") + " ]; do sleep 0.02; done; "; }
  void open_gate() const { replace_file(file("gate"), ""); }
  std::string file(const char* name) const { return host_->directory() / name; }

  // A tree whose grandchild has left the session and ignores SIGTERM.
  std::string stubborn_tree() const {
    return "setsid sh -c 'trap \"\" TERM; echo ready; while :; do sleep 1; done' " + marker_ + " & wait";
  }

  fs::path journal_of(const RunId& run, const char* extension = ".journal") const {
    return host_->home() / "worker/journal" / ("default." + run.str() + extension);
  }
  bool worker_says(const std::string& text) const {
    return eventually([&] { return host_->process().err().find(text) != std::string::npos; });
  }

  const std::string marker_ = unique_marker();
  ScriptedCoordinator coordinator_;
  std::optional<WorkerHost> host_;
};

TEST_F(Agent, JoinSendsNothingToAServerWithAnotherFingerprint) {
  const CommandResult result = join(std::string(64, 'a'), ScriptedCoordinator::kSecret);
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("nothing was sent"));
  EXPECT_THAT(coordinator_.requests(protocol::Join::kPath), IsEmpty());
  EXPECT_THAT(host_->call({"run"}).err, HasSubstr("not enrolled"));
}

TEST_F(Agent, JoinKeepsItsKeyPrivateAndAnEnrolmentUntilAnotherSucceeds) {
  ASSERT_EQ(join().status, 0);
  const fs::path identity = host_->home() / "worker/identity.json";
  const std::string first = read_file(identity);
  EXPECT_EQ(fs::status(identity).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_THAT(coordinator_.requests(protocol::Join::kPath).at(0), Not(HasSubstr("PRIVATE KEY")));

  EXPECT_THAT(join().out, HasSubstr("already joined"));
  EXPECT_THAT(join(coordinator_.fingerprint(), "another").err, HasSubstr("--force"));
  EXPECT_THAT(join(coordinator_.fingerprint(), "wrong", true).err, HasSubstr("no such invitation"));
  EXPECT_EQ(read_file(identity), first);
  EXPECT_EQ(join(coordinator_.fingerprint(), ScriptedCoordinator::kSecret, true).status, 0);
  EXPECT_NE(read_file(identity), first);
}

TEST_F(Agent, AStateDirectoryServesOneWorker) {
  start();
  EXPECT_EQ(host_->process().out(), "online as tested\n");
  const CommandResult second = host_->call({"run"});
  EXPECT_EQ(second.status, 1);
  EXPECT_THAT(second.err, HasSubstr("another trimus-worker"));
}

TEST_F(Agent, DeliversBytesAndTheExitCodeAndFeedsThePrompt) {
  start();
  TaskSpec spec = shell(R"(printf '\377\000'; cat; printf %s "$TRIMUS_TASK_ID" >&2; exit 3)");
  spec.prompt = std::string(3 * kMiB, 'p');
  const TaskId task = queue(spec);
  const HeardRun heard = coordinator_.await_outcome(task);
  EXPECT_TRUE(heard.text(Stream::out) == std::string("\xff\0", 2) + spec.prompt);
  EXPECT_EQ(heard.text(Stream::err), task.str());
  EXPECT_EQ(heard.verdict(), "failed exit_code");
  EXPECT_EQ(heard.outcome->exit_code, 3);
  EXPECT_TRUE(eventually([&] { return !fs::exists(journal_of(*heard.id)); }));

  spec.config.command = {"true"};
  EXPECT_EQ(run(spec).verdict(), "succeeded") << "a task need not read its prompt";
}

TEST_F(Agent, KeepsALogWithinItsLimitAndLetsTheRunFinish) {
  start("max_log_size = '4k'");
  const HeardRun heard = run(shell("head -c 1000000 /dev/zero"));
  EXPECT_THAT(heard.text(Stream::out), SizeIs(4096));
  EXPECT_THAT(heard.text(Stream::notice), HasSubstr("max_log_size"));
  EXPECT_THAT(heard.outcome->result.value().incomplete, SizeIs(1));
  EXPECT_EQ(heard.verdict(), "succeeded");
}

TEST_F(Agent, ClaimsOnlyForAFreeSlotAndRenewsItsRuns) {
  start("slots = 2");
  const TaskId first = begin(shell("echo ready; " + gate()));
  const TaskId second = begin(shell("echo ready; " + gate()));
  const TaskId third = queue(shell("test -e " + file("gate")));
  const std::set<RunId> running{*coordinator_.heard(first).id, *coordinator_.heard(second).id};
  EXPECT_TRUE(eventually([&] { return coordinator_.last_heartbeat().runs == running; }));
  EXPECT_EQ(coordinator_.room(), 0);
  EXPECT_FALSE(coordinator_.heard(third).id);
  open_gate();
  EXPECT_EQ(coordinator_.await_outcome(third).verdict(), "succeeded");
}

using BusyAgent = Agent;

TEST_F(BusyAgent, GetsItsNextTaskWithTheOutcomeOfItsLast) {
  start("slots = 1");
  const TaskId first = queue(shell(gate()));
  const TaskId second = queue(shell("true"));
  ASSERT_TRUE(eventually([&] { return coordinator_.heard(first).id.has_value(); }));
  open_gate();
  EXPECT_EQ(coordinator_.await_outcome(second).verdict(), "succeeded");
  const Json call = parse_json(coordinator_.requests(kStart).at(1));
  EXPECT_EQ(protocol::Sync::read(Field(call)).reports.at(0).run, coordinator_.heard(first).id);
}

TEST_F(BusyAgent, SendsATrickleOfLinesInFewCalls) {
  start();
  const Deadline began = Clock::now();
  const HeardRun heard = run(shell("for i in $(seq 100); do echo line; sleep 0.005; done"));
  EXPECT_EQ(heard.log_size, 500U);
  const auto carries_log = [](const std::string& call) { return call.find("\"chunks\":[{") != call.npos; };
  EXPECT_LE(std::ranges::count_if(coordinator_.requests(protocol::Sync::kPath), carries_log) +
                std::ssize(coordinator_.requests(Report::kPath)),
            3 + (Clock::now() - began) / 50ms);
}

TEST_F(BusyAgent, DoesNotHoldItsNextTaskUpForALongLog) {
  start("slots = 1");
  const TaskId noisy = queue(shell(gate() + "head -c 30000 /dev/zero"));
  const TaskId next = queue(shell("true"));
  coordinator_.before_next(Report::kPath, [&] {
    EXPECT_TRUE(eventually([&] { return coordinator_.heard(next).id.has_value(); }));
  });
  open_gate();
  EXPECT_EQ(coordinator_.await_outcome(noisy).log_size, 30000U);
  EXPECT_EQ(coordinator_.await_outcome(next).verdict(), "succeeded");
}

TEST_F(BusyAgent, GoesOnClaimingWhileAReportIsStuck) {
  start("slots = 1");
  const TaskId stuck = queue(shell(gate()));
  const TaskId next = queue(shell("true"));
  coordinator_.before_next(Report::kPath, [&] {
    EXPECT_TRUE(eventually([&] { return coordinator_.heard(next).id.has_value(); }));
    throw http::Error(500, "internal", "not now");
  });
  ASSERT_TRUE(eventually([&] { return coordinator_.heard(stuck).id.has_value(); }));
  open_gate();
  EXPECT_EQ(coordinator_.await_outcome(next).verdict(), "succeeded");
  EXPECT_EQ(coordinator_.await_outcome(stuck).verdict(), "succeeded");
}

TEST_F(Agent, JournalsARunBeforeConfirmingAndRunsItOnceThoughRepliesAreLost) {
  start();
  std::atomic<bool> journalled = false;
  coordinator_.after_next(kStart, [&] {
    const Json request = parse_json(coordinator_.requests(kStart).at(0));
    journalled = fs::exists(journal_of(protocol::Sync::read(Field(request)).free_runs.at(0).run));
    lose_reply();
  });
  coordinator_.after_next(Report::kPath, lose_reply);
  const HeardRun heard = run(shell("echo once | tee -a " + file("starts")));
  ASSERT_TRUE(eventually([&] { return !fs::exists(journal_of(*heard.id)); }));
  EXPECT_TRUE(journalled);
  EXPECT_THAT(coordinator_.requests(kStart), SizeIs(2));
  EXPECT_EQ(read_file(file("starts")), "once\n");
  EXPECT_EQ(heard.text(Stream::out), "once\n");
}

TEST_F(Agent, StartsNothingForAnOfferThatHasGone) {
  start("slots = 1");
  std::atomic<bool> is_gone = false;
  coordinator_.before_next(kStart, [&] {
    coordinator_.withdraw_queued();
    is_gone = true;
  });
  queue(shell("touch " + file("started")));
  ASSERT_TRUE(eventually([&] { return is_gone.load(); }));
  EXPECT_EQ(run(shell("true")).verdict(), "succeeded");
  EXPECT_FALSE(fs::exists(file("started")));
}

TEST_F(Agent, ACancelThatOvertakesTheConfirmationStartsNothing) {
  start();
  std::promise<TaskId> queued;
  coordinator_.after_next(kStart, [&] {
    coordinator_.order_stop(queued.get_future().get(), reason::kCancelled);
    EXPECT_TRUE(eventually([&] { return !coordinator_.last_heartbeat().stopping.empty(); }));
  });
  const TaskId task = queue(shell("touch " + file("started")));
  queued.set_value(task);
  EXPECT_EQ(coordinator_.await_outcome(task).verdict(), "cancelled cancelled");
  EXPECT_FALSE(fs::exists(file("started")));
}

TEST_F(Agent, StopOrdersAndTimeoutsEndTheWholeTree) {
  start("grace_seconds = 1");
  for (const Adapter adapter : {Adapter::local, Adapter::sandbox}) {
    for (const std::string order : {reason::kCancelled, reason::kSuperseded}) {
      const TaskId task = begin(shell("trap 'echo warned' TERM; " + stubborn_tree() + "; wait", adapter));
      coordinator_.order_stop(task, order);
      const HeardRun heard = coordinator_.await_outcome(task);
      EXPECT_EQ(heard.verdict(), "cancelled " + order);
      EXPECT_EQ(heard.text(Stream::out), "ready\nwarned\n");
      EXPECT_EQ(count_processes_marked(marker_), 0U);
    }
    TaskSpec spec = shell(stubborn_tree(), adapter);
    spec.timeout = 1s;
    EXPECT_EQ(run(spec).verdict(), "timed_out timeout");
    EXPECT_EQ(count_processes_marked(marker_), 0U);
  }
}

TEST_F(Agent, ARunGoesOnWhileTheCoordinatorIsAway) {
  start();
  const TaskId task = begin(shell("echo ready; " + gate() + "echo unheard"));
  coordinator_.go_away();
  open_gate();
  ASSERT_TRUE(worker_says("ends: succeeded"));
  coordinator_.come_back();
  const HeardRun heard = coordinator_.await_outcome(task);
  EXPECT_EQ(heard.text(Stream::out), "ready\nunheard\n");
  EXPECT_EQ(heard.verdict(), "succeeded");
  EXPECT_EQ(run(shell("true")).verdict(), "succeeded");
  EXPECT_EQ(host_->process().out(), "online as tested\n");
}

TEST_F(Agent, AnUndeliveredResultSurvivesAStopOfTheWorker) {
  start();
  const TaskId task = begin(shell("echo ready; " + gate() + "echo unheard; exit 7"));
  coordinator_.go_away();
  host_->process().signal(SIGTERM);
  open_gate();
  EXPECT_EQ(host_->process().wait(), 0);
  coordinator_.come_back();
  host_->start();
  const HeardRun heard = coordinator_.await_outcome(task);
  EXPECT_EQ(heard.text(Stream::out), "ready\nunheard\n");
  EXPECT_EQ(heard.outcome->exit_code, 7);
}

TEST_F(Agent, AKilledWorkerEndsAndReportsWhatItLeft) {
  start("slots = 3");
  const std::vector<TaskId> tasks{begin(shell(stubborn_tree())),
                                  begin(shell(stubborn_tree(), Adapter::sandbox))};
  host_->process().kill_and_wait();
  host_->start();
  for (const TaskId& task : tasks) {
    const HeardRun heard = coordinator_.await_outcome(task);
    EXPECT_EQ(heard.verdict(), "lost worker_restarted");
    EXPECT_EQ(heard.text(Stream::out), "ready\n");
  }
  EXPECT_EQ(count_processes_marked(marker_), 0U);

  host_->process().signal(SIGTERM);
  EXPECT_EQ(host_->process().wait(), 0);
  EXPECT_TRUE(fs::is_empty(host_->home() / "worker/journal"));
}

TEST_F(Agent, SendsAgainTheLogThatARestoredCoordinatorLacks) {
  start();
  const TaskId task = begin(shell("echo ready; " + gate() + "echo later"));
  coordinator_.forget_log(task);
  open_gate();
  EXPECT_EQ(coordinator_.await_outcome(task).text(Stream::out), "ready\nlater\n");
}

TEST_F(Agent, EndsARunThatTheCoordinatorDoesNotKnowAndKeepsItsJournal) {
  start();
  const TaskId task = begin(shell("echo ready; " + gate() + "echo later; sleep 600; : " + marker_));
  const RunId id = *coordinator_.heard(task).id;
  coordinator_.forget_run(task);
  open_gate();
  ASSERT_TRUE(worker_says("ends: cancelled"));
  EXPECT_EQ(count_processes_marked(marker_), 0U);
  EXPECT_THAT(read_file(journal_of(id, ".refused")), HasSubstr("later"));
}

TEST_F(Agent, ReportsTheOutcomeAloneIfTheLogIsRefused) {
  start();
  coordinator_.before_next(Report::kPath, [] { throw http::Error(413, "too_large", "too large"); });
  EXPECT_EQ(run(shell("echo refused")).verdict(), "succeeded");
}

TEST_F(Agent, ClaimsNothingWhileItCannotJournal) {
  start("slots = 1");
  ASSERT_TRUE(eventually([&] { return coordinator_.room() == 1; }));
  const fs::path journal = host_->home() / "worker/journal";
  fs::remove_all(journal);
  EXPECT_EQ(run(shell("true")).verdict(), "succeeded") << "this run's file was open already";
  ASSERT_TRUE(worker_says("taking no tasks"));
  const TaskId waiting = queue(shell("true"));
  EXPECT_TRUE(
      eventually([&] { return coordinator_.last_hello().profile.paused && coordinator_.room() == 0; }));
  EXPECT_FALSE(coordinator_.heard(waiting).id);
  fs::create_directory(journal);
  EXPECT_EQ(coordinator_.await_outcome(waiting).verdict(), "succeeded");
}

TEST_F(Agent, TheFirstSignalDrains) {
  start("slots = 1");
  const TaskId task = begin(shell("echo ready; " + gate()));
  const TaskId waiting = queue(shell("true"));
  host_->process().signal(SIGTERM);
  ASSERT_TRUE(worker_says("draining"));
  open_gate();
  EXPECT_EQ(host_->process().wait(), 0);
  EXPECT_EQ(coordinator_.heard(task).verdict(), "succeeded");
  EXPECT_FALSE(coordinator_.heard(waiting).id);
}

TEST_F(Agent, ADrainThatBeginsDuringAnOutageStartsNothingAfterIt) {
  start("slots = 1");
  const TaskId task = begin(shell("echo ready; " + gate()));
  coordinator_.go_away();
  const TaskId waiting = queue(shell("true"));
  open_gate();
  ASSERT_TRUE(worker_says("ends: succeeded"));
  host_->process().signal(SIGTERM);
  ASSERT_TRUE(worker_says("draining"));
  coordinator_.come_back();
  EXPECT_EQ(host_->process().wait(), 0);
  EXPECT_EQ(coordinator_.heard(task).verdict(), "succeeded");
  EXPECT_FALSE(coordinator_.heard(waiting).id);
}

TEST_F(Agent, TheSecondSignalEndsTheRuns) {
  start("grace_seconds = 1");
  const TaskId task = begin(shell(stubborn_tree()));
  host_->process().signal(SIGINT);
  ASSERT_TRUE(worker_says("draining"));
  host_->process().signal(SIGINT);
  EXPECT_EQ(host_->process().wait(), 0);
  EXPECT_EQ(coordinator_.heard(task).verdict(), "failed worker_stopped");
  EXPECT_EQ(count_processes_marked(marker_), 0U);
}

TEST_F(Agent, AnotherProtocolIsNoReasonToEnrolAgain) {
  ASSERT_EQ(join().status, 0);
  coordinator_.before_next(protocol::Hello::kPath, [] {
    throw http::Error(400, protocol::code::kProtocolMismatch, protocol::describe_mismatch(1, 2));
  });
  const CommandResult result = host_->call({"run"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("the coordinator 2; upgrade trimus-worker"));
  EXPECT_THAT(result.err, Not(HasSubstr("enrol")));
}

TEST_F(Agent, KeepsItsWholeJournalIfACoordinatorOfAnotherVersionRefusesAReport) {
  start();
  coordinator_.before_next(Report::kPath, [&] {
    coordinator_.before_next(protocol::Hello::kPath, [] {
      throw http::Error(400, protocol::code::kProtocolMismatch, protocol::describe_mismatch(1, 2));
    });
    throw http::Error(400, "invalid_request", "unknown key");
  });
  const TaskId task = queue(shell("echo kept"));
  EXPECT_EQ(host_->process().wait(), 1);
  EXPECT_THAT(host_->process().err(), HasSubstr("upgrade trimus-worker"));
  host_->start();
  EXPECT_EQ(coordinator_.await_outcome(task).text(Stream::out), "kept\n");
}

TEST_F(Agent, ReportsTheOutcomeAloneIfACoordinatorOfItsOwnVersionCannotReadTheLog) {
  start();
  coordinator_.before_next(Report::kPath, [] { throw http::Error(400, "invalid_request", "unknown key"); });
  EXPECT_EQ(run(shell("echo refused")).verdict(), "succeeded");
  EXPECT_THAT(host_->process().err(), HasSubstr("only its outcome will be reported"));
}

TEST_F(Agent, ADismissedWorkerEndsItsRunsAndSaysWhy) {
  start("grace_seconds = 1");
  begin(shell(stubborn_tree()));
  coordinator_.before_next(ScriptedCoordinator::kHeartbeat,
                           [] { throw http::Error(401, "unauthenticated", "revoked"); });
  EXPECT_EQ(host_->process().wait(), 78);
  EXPECT_THAT(host_->process().err(), HasSubstr("revoked; to enrol again"));
  EXPECT_EQ(count_processes_marked(marker_), 0U);
}

TEST_F(Agent, RefusesWhatTheHostDoesNotAcceptWhateverItIsOffered) {
  start("ceilings.timeout_seconds = '2h'", "");
  const auto refusal = [&](const TaskId& task) {
    const HeardRun heard = coordinator_.await_outcome(task);
    EXPECT_EQ(heard.verdict(), "failed refused_by_host");
    return heard.outcome->failure.value_or(Failure{}).message;
  };
  EXPECT_THAT(refusal(queue(shell("true"))), HasSubstr("TRIMUS_LOCAL_ADAPTERS"));
  TaskSpec spec = shell("true", Adapter::sandbox);
  EXPECT_EQ(run(spec).verdict(), "succeeded");
  EXPECT_THAT(refusal(queue(spec, CompanyId::parse("other"))), HasSubstr("company other"));

  Json newer = spec.to_json();
  newer["protection_of_the_future"] = true;
  EXPECT_THAT(refusal(coordinator_.queue(to_text(newer))), HasSubstr("protection_of_the_future"));
  spec.timeout = 3h;
  EXPECT_THAT(refusal(queue(spec)), HasSubstr("ceilings.timeout_seconds"));
}

TEST_F(Agent, WarnRunsALocalTaskAndTellsTheSubmitter) {
  start("", "warn");
  const HeardRun heard = run(shell("true"));
  EXPECT_EQ(heard.verdict(), "succeeded");
  EXPECT_THAT(heard.text(Stream::notice), HasSubstr("move to the sandbox"));
}

TEST_F(Agent, ReportsDenialsAndFollowsTheRules) {
  start();
  const std::string lookup = "getent ahostsv4 wanted.example >/dev/null";
  const HeardRun denied = run(shell(lookup, Adapter::sandbox));
  EXPECT_EQ(denied.verdict(), "failed exit_code");
  EXPECT_TRUE(denied.denials.contains({.name = "wanted.example", .reason = denial_reason::kNotAllowed}));
  EXPECT_THAT(denied.text(Stream::notice), HasSubstr("trimus egress allow wanted.example"));

  coordinator_.set_rules({"wanted.example"}, false);
  const TaskId task =
      begin(shell(lookup + " && echo ready; while " + lookup + "; do sleep 0.02; done", Adapter::sandbox));
  EXPECT_THAT(coordinator_.heard(task).denials, IsEmpty()) << "a run starts on the rules of its confirmation";
  coordinator_.set_rules({});
  EXPECT_THAT(coordinator_.await_outcome(task).denials, SizeIs(1));
}

class SharedAgent : public Agent {
 protected:
  SharedAgent() : Agent({CompanyId::initial(), CompanyId::parse("other")}) {}
};

TEST_F(SharedAgent, ServesEachCompanyButNeverLocally) {
  start();
  EXPECT_THAT(coordinator_.last_hello().profile.adapters.at(Adapter::local).unavailable.value_or(""),
              HasSubstr("several companies"));
  EXPECT_EQ(run(shell("true")).verdict(), "failed refused_by_host");
  for (const std::string company : {"other", "default"}) {
    const TaskId task =
        queue(shell("printf %s $TRIMUS_COMPANY_ID", Adapter::sandbox), CompanyId::parse(company));
    EXPECT_EQ(coordinator_.await_outcome(task).text(Stream::out), company);
  }
}

}  // namespace
}  // namespace trimus::test
