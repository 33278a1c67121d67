// Random calls, many of them late, repeated or from the wrong party, go to the real scheduler and store. Each
// answer, and all that is stored after it, must be what task_model.h says.
#include <fmt/core.h>

#include <algorithm>

#include "coordinator/store/logs.h"
#include "shared/http/error.h"
#include "tests/coordinator/scheduler/fleet_fixture.h"
#include "tests/fuzz/properties/dice.h"
#include "tests/fuzz/properties/task_model.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;
namespace code = protocol::code;

constexpr const char* kAccepted = "(accepted)";

std::string answer_of(const std::function<void()>& call) {
  try {
    call();
    return kAccepted;
  } catch (const http::Error& refusal) {
    return refusal.code();
  }
}

class TaskStateMachine : public FleetFixture, public testing::WithParamInterface<int> {
 protected:
  struct Host {
    Member member;
    bool has_said_hello = true;
  };
  struct Confirmation {
    std::size_t host;
    SessionId session;
    RunId run;
    protocol::Offer offer;
    model::Task* task;
  };

  TaskStateMachine()
      : hosts_{{enrol("plain", plain_host())},
               {enrol("tagged", plain_host({"fast"}))},
               {enrol("only-a", plain_host(), {a_})}} {}

  void take_any_step() {
    using Self = TaskStateMachine;
    const std::tuple<const char*, int, void (Self::*)()> steps[] = {
        {"submit", 12, &Self::any_submit},      {"claim", 20, &Self::any_claim},
        {"confirm", 24, &Self::any_confirm},    {"report", 14, &Self::any_report},
        {"heartbeat", 8, &Self::any_heartbeat}, {"cancel", 3, &Self::any_cancel},
        {"wait", 9, &Self::any_wait},           {"hello", 8, &Self::any_hello},
        {"restart", 2, &Self::any_restart}};
    int roll = dice_.from(0, 99);
    for (const auto& [name, percent, step] : steps) {
      roll -= percent;
      if (roll >= 0) continue;
      SCOPED_TRACE(name);
      (this->*step)();
      return compare_tasks();
    }
  }

  void any_submit() {
    const CompanyId company = dice_.pick({a_, b_});
    const std::string key = dice_.pick({"", "", "", "", "first", "second"});
    const std::string tag = dice_.pick({"", "", "fast", "!fast"});
    const int priority = dice_.from(0, 1);
    const int attempts = dice_.from(1, 3);
    std::string content =
        fmt::format("tags = '{}'\npriority = {}\nmax_attempts = {}\n", tag, priority, attempts);
    if (!key.empty()) content += fmt::format("idempotency_key = '{}'", key);

    const auto earlier = std::ranges::find_if(tasks_, [&](const model::Task& task) {
      return !key.empty() && task.key == key && task.company == company;
    });
    if (earlier == tasks_.end()) {
      tasks_.push_back({company, submit(company, content), content, key, tag, priority, attempts});
      return;
    }
    EXPECT_EQ(submit(company, earlier->content), earlier->id);
    EXPECT_EQ(answer_of([&] { submit(company, content); }),
              content == earlier->content ? kAccepted : "conflict");
  }

  // Companies take turns, which the model leaves open.
  model::Task* next_for(const Member& host, const CompanyId& company) {
    model::Task* next = nullptr;
    for (model::Task& task : tasks_) {
      const bool suits = task.tag.empty() || (task.tag == "fast") == host.profile.tags.contains("fast");
      if (task.state != State::queued || task.offered_to || task.company != company || !suits) continue;
      if (next == nullptr || task.priority > next->priority) next = &task;
    }
    return host.identity.companies.contains(company) ? next : nullptr;
  }

  void any_claim() { claim_by(dice_.below(hosts_.size())); }

  bool claim_by(std::size_t host) {
    const Member& member = hosts_[host].member;
    std::optional<protocol::Offer> offer;
    EXPECT_EQ(answer_of([&] { offer = claim(member); }), answer_to_session(host, member.session));
    if (!offer) {
      EXPECT_FALSE(hosts_[host].has_said_hello && (next_for(member, a_) || next_for(member, b_)))
          << "a task waits while a host that suits it is idle";
      return false;
    }
    model::Task* task = next_for(member, offer->company);
    if (task == nullptr || task->id != offer->task || offer->attempt != task->attempts() + 1) {
      ADD_FAILURE() << "the offer is not of the first task that waits for this host";
      return false;
    }
    task->offered_to = host;
    confirmations_.push_back({host, member.session, RunId::generate(), *offer, task});
    return true;
  }

  void any_confirm() {
    if (confirmations_.empty()) return;
    const std::size_t age = dice_.below(std::min(confirmations_.size(), dice_.pick({1UL, 2UL, 4UL, 100UL})));
    send(confirmations_[confirmations_.size() - 1 - age]);
  }

  void send(const Confirmation& confirmation) {
    const auto& [host, session, run, offer, task] = confirmation;
    const protocol::Sync call = test::confirming(session, run, offer);
    const WorkerIdentity& worker = hosts_[host].member.identity;
    std::string expected = answer_to_session(host, session);
    if (expected == kAccepted && !task->confirm(run, host, offer.attempt)) expected = test::kRunIsSpent;
    EXPECT_EQ(answer_of([&] { test::assignment_in(lifecycle().sync(worker, call, now_)); }), expected);
  }

  void any_report() {
    std::vector<std::pair<model::Task*, model::Run*>> candidates;
    const bool is_repeat = dice_.one_in(6);
    for (model::Task& task : tasks_) {
      for (model::Run& run : task.runs) {
        if (run.reported == is_repeat) candidates.emplace_back(&task, &run);
      }
    }
    if (candidates.empty()) return;
    const auto [task, run] = dice_.among(candidates);
    const std::size_t offset = dice_.one_in(2) ? run->log.size() : dice_.below(run->log.size() + 3);
    const auto outcome = dice_.pick<std::optional<State>>({{},
                                                           {},
                                                           State::succeeded,
                                                           State::failed,
                                                           State::failed,
                                                           State::timed_out,
                                                           State::cancelled,
                                                           State::lost});
    report(*task, *run, offset, outcome);
  }

  void report(model::Task& task, model::Run& run, std::size_t offset, std::optional<State> outcome) {
    const std::string bytes = run.id.str().substr(offset % 16, 1 + dice_.below(8));
    protocol::Report message{
        .company = task.company, .run = run.id, .chunks = {{offset, Stream::out, bytes}}};
    if (outcome) message.outcome = Outcome{.state = *outcome};
    if (outcome && outcome != State::succeeded) message.outcome->failure = Failure{"scripted", "by the test"};
    if (dice_.one_in(8)) {
      const WorkerIdentity& stranger = hosts_[(run.host + 1) % hosts_.size()].member.identity;
      EXPECT_EQ(answer_of([&] { lifecycle().report(stranger, message, now_); }), code::kUnknownRun);
    }
    task.report(run, offset, bytes, outcome);
    EXPECT_EQ(lifecycle().report(hosts_[run.host].member.identity, message, now_).log_size, run.log.size());
  }

  void any_heartbeat() {
    const std::size_t host = dice_.below(hosts_.size());
    if (!hosts_[host].has_said_hello) return;
    protocol::Heartbeat heartbeat;
    std::map<RunId, std::string> expected;
    for (model::Task& task : tasks_) {
      for (model::Run& run : task.runs) {
        if (run.host != host || run.reported) continue;
        heartbeat.runs.insert(run.id);
        run.silence = 0s;
        if (run.is_fenced()) {
          expected[run.id] = reason::kSuperseded;
        } else if (task.cancel_requested) {
          expected[run.id] = reason::kCancelled;
        }
      }
    }
    // A reply may leave some for the next heartbeat, which a worker sends at once.
    std::map<RunId, std::string> told;
    const Member& member = hosts_[host].member;
    for (int round = 0; round < 2; ++round) {
      for (const auto& stop :
           lifecycle().sync(member.identity, test::beating(member.session, heartbeat), now_).stop) {
        told[stop.run] = stop.reason;
        heartbeat.stopping.insert(stop.run);
      }
    }
    EXPECT_EQ(told, expected);
  }

  void any_cancel() {
    if (tasks_.empty()) return;
    model::Task& task = tasks_[tasks_.size() - 1 - dice_.below(std::min<std::size_t>(tasks_.size(), 8))];
    const CompanyId company = dice_.one_in(5) ? dice_.pick({a_, b_}) : task.company;
    EXPECT_EQ(answer_of([&] { lifecycle().cancel(company, task.id); }),
              company == task.company ? kAccepted : "not_found");
    if (company == task.company) task.cancel();
  }

  void any_wait() {
    const std::chrono::seconds time = dice_.pick({10s, 10s, 10s, 50s, 110s, 120s, 1790s});
    pass(time);
    for (model::Task& task : tasks_) task.pass(time);
  }

  void any_hello() {
    const std::size_t host = dice_.below(hosts_.size());
    if (dice_.one_in(4)) {  // The worker has restarted.
      if (hosts_[host].has_said_hello) replaced_sessions_.insert(hosts_[host].member.session);
      hosts_[host].member.session = SessionId::generate();
      for (model::Task& task : tasks_) {
        if (task.offered_to == host) task.offered_to.reset();
      }
    }
    hello(hosts_[host].member);
    hosts_[host].has_said_hello = true;
  }

  void any_restart() {
    now_ += dice_.pick({1s, 7200s});
    restart();
    replaced_sessions_.clear();
    for (Host& host : hosts_) host.has_said_hello = false;
    for (model::Task& task : tasks_) task.coordinator_restarts();
    compare_runs();
  }

  std::string answer_to_session(std::size_t host, const SessionId& session) const {
    if (replaced_sessions_.contains(session)) return code::kSessionReplaced;
    return hosts_[host].has_said_hello && hosts_[host].member.session == session ? kAccepted
                                                                                 : code::kHelloRequired;
  }

  void compare_tasks() {
    for (const CompanyId& company : {a_, b_}) {
      std::vector<Task> saved =
          store_.read([&](Snapshot& db) { return list_tasks(db, company, {.limit = 1000}); });
      std::size_t queued = 0;
      for (const model::Task& task : tasks_) {
        if (task.company != company) continue;
        ASSERT_TRUE(!saved.empty() && saved.back().id == task.id) << "an acknowledged task is missing";
        ASSERT_EQ(to_string(saved.back().status.state), to_string(task.state));
        ASSERT_EQ(saved.back().attempts, task.attempts());
        ASSERT_LE(saved.back().attempts, task.max_attempts);
        ASSERT_EQ(scheduler().is_unreachable(task.id), task.is_unreachable());
        queued += task.state == State::queued ? 1 : 0;
        saved.pop_back();
      }
      ASSERT_TRUE(saved.empty()) << "a task was made that nobody was told of";
      ASSERT_EQ(scheduler().queued_count(company), queued);
    }
  }

  void compare_runs() {
    for (const model::Task& task : tasks_) {
      for (const model::Run& run : task.runs) {
        store_.read([&](Snapshot& db) {
          const auto saved = find_run(db, task.company, run.id).value();
          std::string log;
          for (const LogChunk& chunk : read_log(db, saved, 0)) log += chunk.data;
          EXPECT_EQ(std::tuple(to_string(saved.status.state), saved.reported, log),
                    std::tuple(to_string(run.state), run.reported, run.log));
        });
      }
    }
  }

  // With every worker back and behaving, nothing may be left waiting.
  void finish_everything() {
    any_restart();
    for (Host& host : hosts_) hello(host.member);
    for (Host& host : hosts_) host.has_said_hello = true;
    for (std::size_t host = 0; host < hosts_.size(); ++host) {
      while (claim_by(host)) send(confirmations_.back());
    }
    for (model::Task& task : tasks_) {
      for (model::Run& run : task.runs) report(task, run, run.log.size(), State::succeeded);
      EXPECT_TRUE(has_ended(task.state));
    }
    compare_tasks();
    compare_runs();
  }

  test::Dice dice_{GetParam()};
  std::vector<Host> hosts_;
  std::set<SessionId> replaced_sessions_;
  std::deque<model::Task> tasks_;
  std::vector<Confirmation> confirmations_;
};

TEST_P(TaskStateMachine, KeepsItsPromisesUnderAnyOrderOfCalls) {
  for (int step = 0; step < 500; ++step) {
    SCOPED_TRACE("step " + std::to_string(step));
    take_any_step();
    if (HasFailure()) return;
  }
  finish_everything();
}

INSTANTIATE_TEST_SUITE_P(Trial, TaskStateMachine, testing::Range(0, 6));

}  // namespace
}  // namespace trimus::coordinator
