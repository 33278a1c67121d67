#pragma once

#include <cstdint>

#include "shared/model/adapter.h"
#include "shared/model/ids.h"
#include "shared/model/outcome.h"
#include "shared/model/task_spec.h"
#include "shared/time/clock.h"

// Tasks and their runs.
namespace trimus::coordinator {

// Where a task or a run stands. The exit code and failure are set once it has ended.
struct Status {
  State state = State::queued;
  std::optional<int> exit_code;
  std::optional<Failure> failure;
  std::optional<Timestamp> ended_at;

  static Status ended(const Outcome& outcome, Timestamp now) {
    return {outcome.state, outcome.exit_code, outcome.failure, now};
  }
};

struct Task {
  CompanyId company;
  TaskId id;
  std::int64_t seq = 0;  // Its place in the company's order of submission.
  Status status;
  Adapter adapter = Adapter::sandbox;
  TagSet tags;
  int priority = 0;
  std::string summary;
  std::string requirements;  // Requirements, as JSON.
  int attempts = 0;
  int max_attempts = 1;
  bool cancel_requested = false;
  std::optional<std::string> worker_name;
  std::optional<TaskId> retry_of;
  TokenId submitted_by;
  TokenId author;  // Who wrote its content. A retry keeps it, so retrying reveals nobody's `env`.
  std::optional<std::string> idempotency_key;
  std::optional<std::string> content_hash;  // Kept with a key.
  Timestamp created_at;
  std::optional<Timestamp> started_at;
  std::optional<std::string> agent;
  TagSet agent_tags;  // Those of its tags that came from its agent alone.
  bool runs_agent_cli = false;
  std::optional<TaskId> reply_to;
  std::optional<RunResult> result;  // Its last run's, less the text, once the task has ended.
  std::optional<std::chrono::seconds> queue_timeout;
  std::optional<Timestamp> requeued_at;  // When its latest attempt ended, if another was to follow.

  Timestamp queued_at() const { return requeued_at.value_or(created_at); }
  bool may_run_again() const { return attempts < max_attempts && !cancel_requested; }
};

// As much of a queued task as placing it needs.
struct QueuedTask {
  CompanyId company;
  TaskId id;
  int attempt = 1;  // The one that would come next.
  int priority = 0;
  std::int64_t seq = 0;
  Timestamp created_at;
  std::string requirements;

  static QueuedTask of(const Task& task) {
    return {task.company, task.id,         task.attempts + 1, task.priority,
            task.seq,     task.created_at, task.requirements};
  }
};

// The large parts, kept apart from the row that changes.
struct TaskContent {
  std::string spec;    // TaskSpec as JSON, less its two large parts, which few readers need:
  std::string prompt;  // its prompt, then each attachment in base64, after a byte that UTF-8 never has.

  // Moves those parts out of `spec`.
  static TaskContent taking_prompt_of(TaskSpec& spec);
  // Moves them into a task's JSON.
  void move_prompt_to(Json& task);
};

struct LogExtent {
  std::uint64_t size = 0;      // What readers can get.
  std::uint64_t received = 0;  // What the worker has delivered. It runs ahead of `size` after a cut.
  std::uint64_t chunks = 0;
  bool cut = false;
};

struct Run {
  CompanyId company;
  RunId id;
  TaskId task;
  int attempt = 1;
  WorkerId worker;
  std::string worker_name;
  Status status{.state = State::running};
  bool reported = false;  // Its worker has delivered an outcome, and has no more to say.
  LogExtent log;
  Timestamp started_at;

  // It was given up for lost, and may still be running.
  bool is_fenced() const { return has_ended(status.state) && !reported; }
};

}  // namespace trimus::coordinator
