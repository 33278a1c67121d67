#include "tests/faults/checker.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <iterator>

#include "shared/text/encoding.h"
#include "tests/faults/task_output.h"

namespace trimus::faults {
namespace {

using namespace std::chrono_literals;

// From the coordinator's decision that a lease has lapsed to the time that it records for that.
constexpr auto kDecisionLag = 250ms;
// From a sandboxed program's exit to its outcome's place in the journal.
constexpr auto kJournalLag = 2s;
// A worker takes up to 35 s to notice a dead connection.
constexpr auto kStopLag = 45s;

bool has_ended(const Ending& ending) { return ending.state != "queued" && ending.state != "running"; }
bool is_fenced(const StoredRun& run) { return run.ending.reason == "worker_lost"; }
bool came_from_its_program(const Ending& ending) {
  return ending.state == "succeeded" || ending.reason == "exit_code";
}

std::string describe(const Ending& ending) {
  return fmt::format("{} ({}, exit code {})", ending.state,
                     ending.reason.empty() ? "no failure" : ending.reason,
                     ending.exit_code ? std::to_string(*ending.exit_code) : "none");
}

// One run, from every side.
struct RunCase {
  const TaskPlan& plan;
  const StoredTask& task;
  const StoredRun& run;
  const Execution* execution;  // Null if its program never started.

  bool finished() const { return execution != nullptr && execution->finished_at; }
};

class Checker {
 public:
  explicit Checker(const History& history) : history_(history) {
    for (const StoredTask& task : history.tasks) tasks_[task.id] = &task;
    for (const Execution& execution : history.executions) starts_[execution.task].push_back(&execution);
  }

  std::vector<Violation> run() && {
    for (const auto& [key, submission] : history_.submissions) check_submission(key, submission);
    for (const auto& [task, starts] : starts_) check_starts(task, starts);
    for (const StoredTask& task : history_.tasks) check_task(task);
    for (const std::string& line : excess(history_.found_when_idle, history_.allowed_when_idle))
      violations_.push_back({"leak: held while idle", line});
    for (const std::string& line : excess(history_.found_when_stopped, {}))
      violations_.push_back({"leak: left after a stop", line});
    return std::move(violations_);
  }

 private:
  void require(bool holds, const char* rule, const std::string& detail = {}) {
    if (!holds) violations_.push_back({rule, detail.empty() ? subject_ : subject_ + ": " + detail});
  }

  // TCP doubles its pauses, so a link can stay silent after a cut for as long again.
  bool may_have_been_silenced(const std::string& worker, const Span& span) const {
    return std::ranges::any_of(history_.faults, [&](const InflictedFault& inflicted) {
      const auto [from, to] = inflicted.span;
      const Part part = part_struck_by(inflicted.fault.kind);
      // With so short a lease, a worker gives up on a coordinator that hangs only after it.
      if (inflicted.fault.kind == FaultKind::freeze && is_one_of_several_coordinators(inflicted.fault.host))
        return span.overlaps({from, to + kLease});
      if (inflicted.fault.host != worker || part == Part::disk || part == Part::tap) return false;
      return span.overlaps({from, to + (to - from) + kLease});
    });
  }

  void check_submission(const std::string& key, const Submission& submission) {
    subject_ = "key " + key;
    const std::vector<std::string>& ids = submission.acknowledged_ids;
    require(!ids.empty(), "promise 1: never acknowledged");
    if (ids.empty()) return;
    require(std::ranges::adjacent_find(ids, std::not_equal_to()) == ids.end(),
            "promise 1: one key, two tasks");
    require(!submission.other_content_was_accepted, "promise 1: other content was no conflict");
    const auto stored = tasks_.find(ids.front());
    require(stored != tasks_.end(), "promise 1: an acknowledged task is gone", ids.front());
    if (stored == tasks_.end()) return;
    const StoredTask& task = *stored->second;
    require(task.cancel_requested || !submission.cancel_was_acknowledged,
            "promise 1: an acknowledged cancel is gone");
    if (const auto& seen = submission.first_seen_ending) {
      require(*seen == task.ending, "promise 1: an ending changed",
              describe(*seen) + ", then " + describe(task.ending));
    }
  }

  void check_starts(const std::string& id, const std::vector<const Execution*>& starts) {
    static const std::vector<StoredRun> kNone;
    const std::vector<StoredRun>& runs = tasks_.contains(id) ? tasks_.at(id)->runs : kNone;
    for (const Execution* start : starts) {
      subject_ = fmt::format("task {}, run {}", id, start->run);
      const auto run = std::ranges::find(runs, start->run, &StoredRun::id);
      require(run != runs.end() && run->span.from <= start->life.from, "promise 2: a start before a confirm");
      require(std::ranges::count(starts, start->run, &Execution::run) == 1, "promise 2: a run started twice");
    }
  }

  void check_task(const StoredTask& task) {
    subject_ = "task " + task.id;
    const auto submission = history_.submissions.find(task.key);
    const bool is_known = submission != history_.submissions.end() &&
                          std::ranges::count(submission->second.acknowledged_ids, task.id) > 0;
    require(is_known, "promise 1: a task that no reply named");
    if (!is_known) return;
    const TaskPlan& plan = submission->second.plan;
    const std::vector<const Execution*>& starts = starts_[task.id];
    const auto most = static_cast<std::size_t>(plan.max_attempts);
    require(starts.size() <= most && task.runs.size() <= most, "promise 2: too many starts");

    require(has_ended(task.ending), "promise 3: a task never ended", task.ending.state);
    // A cancel can end it between two attempts.
    const bool was_withdrawn = task.ending.state == "cancelled" && task.cancel_requested;
    if (has_ended(task.ending) && !was_withdrawn) {
      require(!task.runs.empty() && task.runs.back().ending == task.ending,
              "promise 3: an ending that is not the last run's", describe(task.ending));
      require(task.ending.state == "succeeded" || task.cancel_requested || task.runs.size() >= most,
              "promise 3: attempts were left unused", describe(task.ending));
    }
    for (std::size_t i = 1; i < task.runs.size(); ++i) {
      const StoredRun& earlier = task.runs[i - 1];
      require(earlier.ending.state != "succeeded" && earlier.span.to <= task.runs[i].span.from,
              "promise 3: a retry without cause", describe(earlier.ending));
    }

    for (const StoredRun& run : task.runs) {
      subject_ = fmt::format("task {}, run {} on {}", task.id, run.id, run.worker);
      const auto start = std::ranges::find(starts, run.id, &Execution::run);
      const RunCase run_case{plan, task, run, start == starts.end() ? nullptr : *start};
      if (is_fenced(run)) check_lapse(run_case);
      if (has_ended(run.ending) && !is_fenced(run)) check_outcome(run_case);
      check_stop(run_case);
      check_log(run_case);
      check_artifact(run_case);
    }
  }

  void check_lapse(const RunCase& subject) {
    const auto [started, lapsed] = subject.run.span;
    const bool is_last = &subject.run == &subject.task.runs.back();
    const milliseconds term = is_last && subject.task.ending.state == "lost" ? kLostAfter : kLease;
    require(lapsed - started >= term - kDecisionLag, "promise 3: a lease was cut short");
    require(may_have_been_silenced(subject.run.worker, {lapsed - term, lapsed}),
            "promise 3: a healthy worker's lease lapsed", "at " + format_timestamp(lapsed));

    const auto require_whole_lease_after = [&](const Span& outage, Timestamp decided_by) {
      require(lapsed <= decided_by + kDecisionLag || lapsed >= outage.to + term - kDecisionLag,
              "promise 3: a lease lapsed too soon after an outage", "at " + format_timestamp(lapsed));
    };
    for (const auto& [fault, span, bites] : history_.faults) {
      if (fault.host != kCoordinator && fault.host != kDatabase) continue;
      if (fault.kind == FaultKind::kill) require_whole_lease_after(span, span.from);
      // A shorter stall costs no renewal. What was decided before a freeze is recorded after it.
      if (fault.kind == FaultKind::freeze && span.to - span.from > milliseconds(kLease) / 2 + kDecisionLag)
        require_whole_lease_after(span, span.to);
    }
    for (const Span& call : history_.refusals) require_whole_lease_after({call.from, call.from}, call.to);
  }

  // Nothing but a fault on its own worker may keep a run from the outcome that its program gave it.
  void check_outcome(const RunCase& subject) {
    const StoredRun& run = subject.run;
    if (came_from_its_program(run.ending)) {
      require(subject.finished() && run.ending.exit_code == subject.plan.exit_code &&
                  (run.ending.state == "succeeded") == (subject.plan.exit_code == 0),
              "promise 4: an outcome that the program did not give", describe(run.ending));
    } else if (run.ending.reason == "worker_restarted" &&
               history_.struck(run.worker, FaultKind::kill, run.span)) {
      if (!subject.finished() || subject.plan.setting != Setting::sandbox || subject.plan.workspace) return;
      const Span journalling{*subject.execution->finished_at, *subject.execution->finished_at + kJournalLag};
      const Span so_far{run.span.from, journalling.to};
      require(history_.struck(run.worker, FaultKind::kill, so_far) ||
                  history_.struck(run.worker, FaultKind::freeze, so_far),
              "promise 4: a restart lost a result");
    } else {
      const bool was_cancelled = run.ending.reason == "cancelled" && subject.task.cancel_requested;
      const bool had_no_room =
          run.ending.reason == "disk_full" && history_.struck(run.worker, FaultKind::fill_disk, run.span);
      require(was_cancelled || had_no_room, "promise 4: a run ended without cause", describe(run.ending));
    }
  }

  void check_stop(const RunCase& subject) {
    if (subject.execution == nullptr) return;
    const Timestamp last_alive = subject.execution->life.to;
    const std::string detail = "alive at " + format_timestamp(last_alive);
    if (!is_fenced(subject.run)) {
      require(last_alive <= subject.run.span.to, "promise 5: a process outlived its run's report", detail);
      return;
    }
    const Span lately{last_alive - kStopLag, last_alive};
    require(subject.run.span.to >= lately.from || may_have_been_silenced(subject.run.worker, lately),
            "promise 3: a superseded run was not stopped", detail);
  }

  void check_log(const RunCase& subject) {
    const StoredRun& run = subject.run;
    const TaskOutput written =
        subject.execution == nullptr ? TaskOutput() : output_of(run.id, subject.plan.stdout_size);
    const auto begins = [](std::string_view whole, const Digest& stored) {
      return stored.size <= whole.size() && sha256_hex(whole.substr(0, stored.size)) == stored.sha256;
    };
    const std::string detail = fmt::format("{} and {} bytes, of {} and {}", run.out.size, run.err.size,
                                           written.out.size(), written.err.size());
    require(begins(written.out, run.out) && begins(written.err, run.err), "logs: bytes that were not written",
            detail);
    if (subject.execution == nullptr || !subject.execution->written_at) return;

    // A kill loses what the worker had not yet read, and what a full disk had made it keep in memory.
    const Span until_journalled{run.span.from, *subject.execution->written_at + kJournalLag};
    const bool was_killed = history_.struck(run.worker, FaultKind::kill, {run.span.from, Timestamp::max()});
    const bool may_be_short =
        was_killed && (history_.struck(run.worker, FaultKind::fill_disk, until_journalled) ||
                       (!came_from_its_program(run.ending) &&
                        (history_.struck(run.worker, FaultKind::kill, until_journalled) ||
                         history_.struck(run.worker, FaultKind::freeze, until_journalled))));
    require(may_be_short || (run.out.size >= written.out.size() && run.err.size >= written.err.size()),
            "logs: bytes are missing", detail);
  }

  void check_artifact(const RunCase& subject) {
    if (subject.plan.setting != Setting::workspace || subject.execution == nullptr ||
        !subject.execution->saved_artifact)
      return;
    const StoredRun& run = subject.run;
    require(run.artifact || run.ending.state != "succeeded", "artifacts: a success without its file");
    require(run.artifact.value_or(run.id) == run.id, "artifacts: bytes that were not written");
  }

  const History& history_;
  std::map<std::string, const StoredTask*> tasks_;
  std::map<std::string, std::vector<const Execution*>> starts_;  // By task.
  std::string subject_;                                          // What is being checked.
  std::vector<Violation> violations_;
};

}  // namespace

std::vector<Violation> check(const History& history) {
  std::vector<Violation> violations = Checker(history).run();
  std::ranges::move(check_workspaces(history), std::back_inserter(violations));
  return violations;
}

}  // namespace trimus::faults
