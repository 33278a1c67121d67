#pragma once

#include <chrono>
#include <deque>
#include <optional>
#include <string>

#include "shared/model/ids.h"
#include "shared/model/outcome.h"

// The promises about a task's life, restated with no store, queue or thread.
namespace trimus::model {

using Seconds = std::chrono::seconds;

struct Run {
  RunId id;
  std::size_t host = 0;
  Seconds silence{0};
  State state = State::running;
  bool reported = false;
  std::string log;

  bool is_fenced() const { return has_ended(state) && !reported; }
};

struct Task {
  CompanyId company;
  TaskId id;
  std::string content;
  std::string key;
  std::string tag;
  int priority = 0;
  int max_attempts = 1;
  State state = State::queued;
  bool cancel_requested = false;
  std::optional<std::size_t> offered_to;
  std::deque<Run> runs;

  int attempts() const { return static_cast<int>(runs.size()); }
  bool may_run_again() const { return attempts() < max_attempts && !cancel_requested; }
  bool is_unreachable() const { return state == State::running && runs.back().silence >= Seconds(120); }

  // An offer that has lapsed is still good for its attempt, and a confirm can be repeated while its run
  // lasts.
  bool confirm(const RunId& run, std::size_t host, int attempt) {
    if (state != State::queued) return state == State::running && runs.back().id == run;
    if (attempt != attempts() + 1) return false;
    runs.push_back({.id = run, .host = host});
    state = State::running;
    offered_to.reset();
    return true;
  }

  // The log of a fenced run is kept, and its outcome changes nothing.
  void report(Run& run, std::size_t offset, const std::string& bytes, std::optional<State> outcome) {
    if (run.reported || offset > run.log.size()) return;
    if (offset + bytes.size() > run.log.size()) run.log += bytes.substr(run.log.size() - offset);
    if (!outcome) return;
    if (!run.is_fenced()) end_run(*outcome);
    run.reported = true;
  }

  void cancel() {
    if (has_ended(state)) return;
    cancel_requested = true;
    if (state == State::queued) state = State::cancelled;
  }

  // At least as long as an offer lasts.
  void pass(Seconds time) {
    offered_to.reset();
    if (state != State::running) return;
    runs.back().silence += time;
    if (runs.back().silence >= Seconds(may_run_again() ? 120 : 1800)) end_run(State::lost);
  }

  void coordinator_restarts() {
    offered_to.reset();
    if (state == State::running) runs.back().silence = Seconds(0);
  }

  void end_run(State outcome) {
    runs.back().state = outcome;
    const bool again = outcome != State::succeeded && outcome != State::cancelled && may_run_again();
    state = again ? State::queued : outcome;
  }
};

}  // namespace trimus::model
