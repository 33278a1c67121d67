#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "worker/isolation/isolation.h"
#include "worker/programs/program.h"
#include "worker/run/denial_counter.h"
#include "worker/run/run.h"
#include "worker/settings/config.h"

namespace trimus::worker {

// A run that the host has agreed to.
struct RunPlan {
  Launch launch;      // But for its streams, `on_denial` and `start_by`.
  std::string input;  // For the command's stdin.
  std::chrono::seconds timeout{0};
  Clock::duration time_spent{0};  // Of the timeout, on its preparation.
  bool has_output = false;        // Its log may have lines already.
  RunSettings settings;
  DenialCounter& denials;  // One for all of a run's launches.
};

// Starts the run and sees it to its end, on the calling thread. Output goes through `program` to `log`,
// denials to the journal, and `on_output` is told when there are some to deliver; the outcome is left to the
// caller. When it returns or throws, none of the run's processes remain. SIGPIPE must be ignored.
Outcome supervise(Run& run, Isolation& isolation, Program& program, RunLog& log, RunPlan plan,
                  const std::function<void()>& on_output);

Failure timeout_of(std::chrono::seconds timeout);

// `interruption` is why the worker ended the run, if it did.
Outcome outcome_of(const Exit& exit, const std::optional<Failure>& interruption);

}  // namespace trimus::worker
