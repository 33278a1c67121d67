#include "worker/daemon/delivery.h"

#include "shared/log/log.h"
#include "shared/log/log_subject.h"
#include "shared/text/strings.h"
#include "worker/link/transfers.h"

namespace trimus::worker {
namespace {

// A free slot must not wait for a long log to cross a slow link.
bool is_brief_end(const protocol::Report& report) {
  return report.outcome &&
         (report.chunks.empty() || report.chunks.back().end() - report.chunks.front().offset <= 16 * kKiB);
}

}  // namespace

Delivery::Delivery(Link& link, RunTable& runs, int senders) : link_(link), runs_(runs) {
  for (int i = 0; i < senders; ++i)
    senders_.emplace_back([this](const std::stop_token& stop) { send_loop(stop); });
}

void Delivery::notify(const std::shared_ptr<Run>& run, const std::optional<TaskId>& task) {
  const std::lock_guard lock(mutex_);
  enqueue(run, task);
}

void Delivery::notify_end(const std::shared_ptr<Run>& run, const TaskId& task) {
  const std::lock_guard lock(mutex_);
  // Only a report that leaves at once may carry the claim.
  if (!turns_.contains(run->id()) && turns_.size() < senders_.size()) carried_claim_.try_take(run->id());
  enqueue(run, task);
}

void Delivery::enqueue(const std::shared_ptr<Run>& run, const std::optional<TaskId>& task) {
  const auto [turn, is_new] = turns_.try_emplace(run->id(), SendState::waiting);
  if (is_new) {
    queue_.push_back({run, task});
    has_work_.notify_one();
  } else if (turn->second == SendState::sending) {
    turn->second = SendState::sending_with_more;
  }
}

void Delivery::send_loop(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_work_.wait(lock, stop, [this] { return !queue_.empty(); }) && !stop.stop_requested()) {
    const auto [run, task] = std::move(queue_.front());
    queue_.pop_front();
    const log::About about({run->journal().company(), task, run->id()});
    SendState& turn = turns_.at(run->id());
    turn = SendState::sending;

    lock.unlock();
    const bool has_more = send_next(*run, stop);
    carried_claim_.give_back(run->id());
    lock.lock();

    if (has_more || turn == SendState::sending_with_more) {
      turn = SendState::waiting;
      queue_.push_back({run, task});
    } else {
      turns_.erase(run->id());
    }
  }
}

bool Delivery::send_next(Run& run, const std::stop_token& stop) {
  try {
    const auto report = run.journal().next_report();
    if (!report || !is_brief_end(*report)) carried_claim_.give_back(run.id());
    return report ? send(run, *report, stop) : send_file(run, stop);
  } catch (const std::exception& error) {
    return retreat(run, error.what());
  }
}

bool Delivery::send(Run& run, const protocol::Report& report, const std::stop_token& stop) {
  std::optional<protocol::ReportReply> reply;
  try {
    reply = link_.report(report, [&] { return carried_claim_.is_with(run.id()); }, stop);
  } catch (const http::Error& error) {
    if (error.code() != protocol::code::kUnknownRun) throw;
    forget_unknown(run, report);
  }
  if (!reply) return false;
  carried_claim_.give_back(run.id(), reply->offer);

  const RunJournal::Receipt receipt = run.journal().acknowledge(report, reply->log_size);
  if (receipt == RunJournal::Receipt::log_unwanted)
    return retreat(run, "the coordinator takes no more of its log");
  if (receipt == RunJournal::Receipt::partial) return true;
  run.journal().discard();
  runs_.settle(run.id());
  return false;
}

bool Delivery::send_file(Run& run, const std::stop_token& stop) {
  AttachedFile* file = run.journal().next_file();
  if (file == nullptr) return false;
  try {
    const auto reply = send_next_part(link_, run, *file, stop);
    if (!reply) return false;
    if (!reply->complete) return true;
  } catch (const std::exception& error) {
    const std::string notice =
        fmt::format("the {} could not be stored: {}", to_string(file->kind), printable(error.what()));
    log::warn("run {}: {}", run.id().str(), notice);
    run.journal().append_log(Stream::notice, notice + "\n");
    const auto* refusal = dynamic_cast<const http::Error*>(&error);
    if (refusal != nullptr && refusal->status() == 413) {
      run.journal().abandon_file(Omission::kSizeLimit,
                                 "over the coordinator's limit (limits.artifacts_size)");
    } else {
      run.journal().abandon_file(Omission::kError, "the delivery to the coordinator failed");
    }
    return true;
  }
  run.journal().drop_file();
  return true;
}

// Repeating a report that was refused would hold the task up for ever, so less is tried, and then nothing.
bool Delivery::retreat(Run& run, const char* problem) {
  if (run.journal().report_outcome_only()) {
    log::error("run {}: {}; only its outcome will be reported", run.id().str(), problem);
    return true;
  }
  log::error("run {} cannot be reported: {}; its journal is kept as {}", run.id().str(), problem,
             run.journal().set_aside().string());
  runs_.settle(run.id());
  return false;
}

void Delivery::forget_unknown(Run& run, const protocol::Report& report) {
  if (report.chunks.empty() && report.outcome && !report.outcome->exit_code) {
    run.journal().discard();  // The usual case: its id was journalled, but never confirmed.
  } else {
    log::error("the coordinator does not know run {}; its journal is kept as {}", run.id().str(),
               run.journal().set_aside().string());
  }
  run.request_stop({reason::kSuperseded, "the coordinator does not know this run"});
  runs_.settle(run.id());
}

}  // namespace trimus::worker
