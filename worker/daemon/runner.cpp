#include "worker/daemon/runner.h"

#include <system_error>
#include <utility>

#include "shared/log/log.h"
#include "shared/log/log_subject.h"

namespace trimus::worker {
namespace {

using namespace std::chrono_literals;

// An outcome that the coordinator acknowledges this soon is on its disk, and never has to be synced to ours.
constexpr auto kTimeToAcknowledge = 250ms;

Outcome failed(const Failure& cause) { return {.state = State::failed, .failure = cause}; }

}  // namespace

Failure worker_stopped() { return {reason::kWorkerStopped, "the worker was stopped during this run"}; }

Runner::~Runner() { runs_.request_stop_of_all(worker_stopped()); }

void Runner::start(const std::shared_ptr<Run>& run, Assignment assignment) {
  runs_.advance(run->id(), RunTable::Phase::executing);
  const TaskId task = assignment.task;
  try {
    // A future keeps its function until the next start. The run must go sooner, with its journal's disk
    // space.
    threads_.push_back(
        std::async(std::launch::async, [this, held = run, assignment = std::move(assignment)]() mutable {
          run_to_end(std::exchange(held, nullptr), std::move(assignment));
        }));
  } catch (const std::system_error& error) {
    abandon(run, task,
            {reason::kWorkerError, std::string("the worker cannot start a thread: ") + error.what()});
  }
  threads_.remove_if([](const auto& thread) { return thread.wait_for(0s) == std::future_status::ready; });
}

void Runner::abandon(const std::shared_ptr<Run>& run, const std::optional<TaskId>& task,
                     const Failure& cause) {
  const log::About about({run->journal().company(), task, run->id()});
  conclude(run, task, failed(cause));  // Not synced: without it, a restart reports the run as lost.
}

void Runner::run_to_end(const std::shared_ptr<Run>& run, Assignment assignment) {
  const TaskId task = assignment.task;
  const log::About about({run->journal().company(), task, run->id()});
  log::info("run {} of task {} ({}) starts", run->id().str(), task.str(), run->journal().company().str());
  Outcome outcome;
  try {
    outcome = executor_.execute(*run, std::move(assignment), [&] { delivery_.notify({run, task}); });
  } catch (const std::exception& error) {
    outcome = failed({reason::kWorkerError, error.what()});
  }
  conclude(run, task, outcome);
  if (!runs_.wait_until_settled(run->id(), Clock::now() + kTimeToAcknowledge)) run->journal().sync();
}

void Runner::conclude(const std::shared_ptr<Run>& run, const std::optional<TaskId>& task,
                      const Outcome& outcome) {
  run->journal().end(outcome);
  delivery_.notify_end({run, task});
  runs_.advance(run->id(), RunTable::Phase::ended);
  log::info("run {} ends: {}{}", run->id().str(), to_string(outcome.state),
            outcome.failure ? "; " + outcome.failure->message : "");
}

}  // namespace trimus::worker
