#include "coordinator/tasks/lifecycle.h"

#include "coordinator/model/refusals.h"
#include "coordinator/store/denials.h"
#include "coordinator/store/leases.h"
#include "coordinator/store/logs.h"
#include "coordinator/store/results.h"
#include "coordinator/tasks/room.h"
#include "coordinator/tasks/task_meters.h"
#include "coordinator/tasks/untrusted.h"
#include "shared/log/log.h"
#include "shared/log/log_subject.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

bool deserves_retry(const Outcome& outcome) {
  // Each run has a budget and turns of its own, so another would pass what the task stated.
  const std::string_view why = outcome.failure ? outcome.failure->reason : std::string_view();
  if (why == reason::kBudget || why == reason::kTurnLimit) return false;
  return outcome.state != State::succeeded && outcome.state != State::cancelled;
}

bool ended_before_its_cli_started(const Outcome& outcome) {
  constexpr std::array kReasons{
      reason::kRefusedByHost,          reason::kSecretUnavailable, reason::kCliMissing,
      reason::kImageUnavailable,       reason::kSetupFailed,       reason::kWorkspaceUnavailable,
      reason::kConversationUnavailable};
  if (!outcome.failure) return false;
  // A CLI that started leaves a result, so without one there was no credential to try.
  if (outcome.failure->reason == reason::kProviderAuth) return !outcome.result;
  return std::ranges::count(kReasons, outcome.failure->reason) > 0;
}

// An agent's run that reports nothing, such as a lost one, may still have spent something.
// A peer's has spent the peer's.
void account_for(Transaction& db, const Task& task, const Run& run, const Outcome& outcome, HostKind host) {
  if (outcome.result && outcome.result->usage) {
    record_usage(db, task, run, *outcome.result->usage);
  } else if (task.runs_agent_cli && host == HostKind::worker) {
    record_usage(db, task, run, ended_before_its_cli_started(outcome) ? Usage{.cost_usd = 0} : Usage{});
  }
}

}  // namespace

Lifecycle::Lifecycle(Store& store, Scheduler& scheduler, EncryptionKey key, const Limits& limits,
                     Deadline now, Guardrails guardrails)
    : store_(store),
      scheduler_(scheduler),
      key_(std::move(key)),
      limits_(limits),
      guardrails_(std::move(guardrails)),
      event_bus_(store, scheduler, now) {}

Task Lifecycle::cancel(const CompanyId& company, const TaskId& id,
                       const std::function<void(Transaction&)>& also) {
  return store_.write([&](Transaction& db) {
    Task task = existing_task(db, company, id);
    if (has_ended(task.status.state) || task.cancel_requested) return task;
    db.use_reserve();
    if (also) also(db);
    request_cancel(db, task, "cancelled while queued");
    return task;
  });
}

void Lifecycle::request_cancel(Transaction& db, Task& task, const std::string& why_if_queued) {
  task.cancel_requested = true;
  if (task.status.state == State::queued)
    return end_in_queue(db, task, State::cancelled, {reason::kCancelled, why_if_queued}, Clock::now());
  event_bus_.publish(db, events::CancelRequested{find_attempt(db, task, task.attempts).value()});
  update_task(db, task);
}

void Lifecycle::end_in_queue(Transaction& db, Task& task, State state, const Failure& cause, Deadline now) {
  task.status = Status::ended({.state = state, .failure = cause}, wall_now());
  update_task(db, task);
  event_bus_.publish(db, events::TaskEndedInQueue{task}, now);
}

protocol::ReportReply Lifecycle::report(const WorkerIdentity& worker, protocol::Report report, Deadline now) {
  sanitize(report, wall_now());
  return {store_.write([&](Transaction& db) { return store_report(db, worker, report, now); })};
}

std::uint64_t Lifecycle::store_report(Transaction& db, const WorkerIdentity& worker, protocol::Report& report,
                                      Deadline now) {
  auto run = find_run(db, report.company, report.run);
  if (!run || run->worker != worker.id) {
    throw http::Error(404, protocol::code::kUnknownRun, "this worker has no run " + report.run.str());
  }
  if (run->reported) return run->log.received;
  const LogExtent earlier_log = run->log;
  const bool has_room_for_denials = fit_report(db, *run, report);

  // A peer's are not of our allowlist, and must not prompt an admin to widen it.
  if (!report.denials.empty() && scheduler_.kind_of(worker.id) != HostKind::peer) {
    DenialCounts before = count_denials(db, *run);
    record_denials(db, *run, report.denials, has_room_for_denials ? limits_.denials : 0);
    db.after_commit(
        [this, company = run->company, before = std::move(before), after = count_denials(db, *run)] {
          event_bus_.meters().denials_grew(company, before, after);
        });
  }
  if (append_log(db, *run, report.chunks, limits_.log_size) && report.outcome) {
    run->reported = true;
    note_cut_log(*run, *report.outcome, limits_.log_size);
    if (report.outcome->result) insert_result(db, *run, *report.outcome->result);
    if (has_ended(run->status.state)) {
      account_for(db, existing_task(db, run->company, run->task), *run, *report.outcome,
                  scheduler_.kind_of(worker.id));
      event_bus_.publish(db, events::FencedRunReported{*run}, now);
    } else {
      end_run(db, *run, *report.outcome, now);
    }
  }
  update_run(db, *run);
  count_report(db, *run, earlier_log, report);
  event_bus_.publish(db, events::LogChanged{run->task}, now);
  return run->log.received;
}

// The caller saves the run.
void Lifecycle::end_run(Transaction& db, Run& run, const Outcome& outcome, Deadline now) {
  run.status = Status::ended(outcome, wall_now());
  Task task = existing_task(db, run.company, run.task);
  const bool again = deserves_retry(outcome) && task.may_run_again();
  task.status = again ? Status{.state = State::queued} : run.status;
  if (again) task.worker_name.reset();
  if (again) task.requeued_at = run.status.ended_at;
  if (!again) task.result = outcome.result;
  if (task.result) task.result->text = task.result->data = std::nullopt;
  account_for(db, task, run, outcome, scheduler_.kind_of(run.worker));
  update_task(db, task);
  event_bus_.publish(db, events::RunEnded{std::move(task), run}, now);
}

void Lifecycle::expire_leases(Deadline listening_since, Deadline now) {
  const std::vector<Scheduler::ExpiredRun> expired = scheduler_.review_leases(listening_since, now);
  if (expired.empty()) return;
  const LeaseTerms& terms = scheduler_.terms();
  store_.write([&](Transaction& db) {
    for (const auto& [company, id, replaceable] : expired) {
      auto run = find_run(db, company, id);
      if (!run || has_ended(run->status.state)) continue;  // Its outcome got in first.
      // Where coordinators share a database, its clock has the last word.
      const auto grace = replaceable ? terms.lease.zero() : terms.lost_after - terms.lease;
      if (const auto past = time_past_lease(db, *run); past && *past < grace) continue;
      const std::string cause = fmt::format(
          "{} {} stopped renewing the run's lease",
          scheduler_.kind_of(run->worker) == HostKind::peer ? "the peer" : "worker", run->worker_name);
      end_run(db, *run, {.state = State::lost, .failure = Failure{reason::kWorkerLost, cause}}, now);
      update_run(db, *run);
      db.after_commit([lost = *run, cause] {
        const log::About about({lost.company, lost.task, lost.id});
        log::warn("attempt {} of task {} is lost: {}", lost.attempt, lost.task.str(), cause);
      });
    }
  });
}

void Lifecycle::expire_queued_tasks(Deadline now) {
  constexpr std::size_t kTasksInOneWrite = 500;
  const std::vector<WaitingAttempt> overdue = scheduler_.overdue_tasks(now, kTasksInOneWrite);
  if (overdue.empty()) return;
  store_.write([&](Transaction& db) {
    // Tasks of one kind wait for one reason, and finding it looks at the whole fleet.
    std::map<std::pair<CompanyId, std::string>, std::optional<std::string>> reasons;
    for (const WaitingAttempt& waiting : overdue) {
      auto task = find_task(db, waiting.company, waiting.task);
      // A confirm or a cancel got in first.
      if (!task || task->status.state != State::queued || task->attempts + 1 != waiting.attempt) continue;
      std::optional<std::string>& why = reasons[{task->company, task->requirements}];
      if (!why) why = scheduler_.waiting_reason(*task, now);
      const std::string message = fmt::format("it did not start within {} (queue_timeout_seconds): {}",
                                              format_duration(task->queue_timeout.value()),
                                              why.value_or("no worker that could run it took it in time"));
      end_in_queue(db, *task, State::timed_out, {reason::kQueueTimeout, message}, now);
    }
  });
}

}  // namespace trimus::coordinator
