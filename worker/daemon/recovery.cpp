#include "worker/daemon/recovery.h"

#include <algorithm>

#include "shared/log/log.h"
#include "shared/log/log_subject.h"
#include "shared/model/omission_list.h"
#include "worker/link/transfers.h"

namespace trimus::worker {

Recovery::Recovery(const Journal& journal, const Executor& executor, RunTable& runs, Delivery& delivery)
    : executor_(executor), runs_(runs), delivery_(delivery) {
  std::vector<CutOffRun> cut_off = executor_.workspaces.take_cut_off_runs();
  std::set<RunId> to_resume;
  for (const CutOffRun& found : cut_off) to_resume.insert(found.note.run);
  for (std::unique_ptr<RunJournal>& recovered : journal.recover(to_resume)) {
    const auto run = std::make_shared<Run>(std::move(recovered));
    const bool has_ended = run->journal().has_ended();
    runs_.add(run, has_ended ? RunTable::Phase::ended : RunTable::Phase::confirming);
    delivery_.notify({run});
    if (has_ended) continue;
    const auto found =
        std::ranges::find(cut_off, run->id(), [](const CutOffRun& one) { return one.note.run; });
    threads_.emplace_back([this, run, own = std::move(*found)](const std::stop_token& stop) mutable {
      recover(run, std::move(own), stop);
    });
    cut_off.erase(found);
  }
  for (CutOffRun& unwanted : cut_off) executor_.workspaces.release(std::move(unwanted));
}

void Recovery::recover(const std::shared_ptr<Run>& run, CutOffRun cut_off, const std::stop_token& stop) {
  const TaskId task = cut_off.note.task;
  const log::About about({cut_off.key.company, task, run->id()});
  Outcome outcome = lost_to_restart();
  // Stopped from the start, or the order to stop a run that was given up could end a step of the collection.
  run->request_stop(outcome.failure.value());
  try {
    auto reply = recall_task(executor_.link, *run, stop);
    if (!reply) return;
    runs_.advance(run->id(), RunTable::Phase::executing);
    log::info("collecting the work of run {}, which was cut off", run->id().str());
    outcome = executor_.recover(*run, Assignment::of(task, std::move(*reply)), cut_off);
  } catch (const std::exception& error) {
    log::warn("cannot learn the task of run {} again: {}", run->id().str(), error.what());
    for (Omission& omission : work_left_behind("the coordinator would not tell it which secrets to withhold"))
      add_omission(outcome.result, std::move(omission));
  }
  // The journal comes first, so that a kill in between finds either the outcome or the work.
  run->journal().end(outcome);
  run->journal().sync();
  executor_.workspaces.release(std::move(cut_off));
  delivery_.notify_end({run, task});
  runs_.advance(run->id(), RunTable::Phase::ended);
}

}  // namespace trimus::worker
