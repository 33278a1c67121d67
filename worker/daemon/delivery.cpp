#include "worker/daemon/delivery.h"

#include "shared/base/storage_codes.h"
#include "shared/log/log.h"
#include "shared/log/log_subject.h"
#include "shared/text/strings.h"
#include "shared/time/sleep.h"
#include "worker/link/transfers.h"

namespace trimus::worker {
namespace {

// Each call is a commit, which writes many times the bytes of a line. Output after a quiet time goes at once.
constexpr std::chrono::milliseconds kTrickleInterval{70};

// Others must not wait for a long log to cross a slow link.
bool is_brief(const protocol::Report& report) {
  constexpr std::size_t kMostDenials = 16;
  std::uint64_t bytes = report.chunks.empty() ? 0 : report.chunks.back().end() - report.chunks.front().offset;
  if (report.outcome && report.outcome->result) bytes += to_text(report.outcome->result->to_json()).size();
  return bytes <= 16 * kKiB && report.chunks.size() <= 256 && report.denials.size() <= kMostDenials;
}

// After a brief report, which left nothing out. Then the run has no more to send until it says so.
bool is_all_taken(const Run& run, const protocol::Report& report, std::uint64_t log_size) {
  return !report.chunks.empty() && log_size == report.chunks.back().end() && !run.journal().has_ended() &&
         run.journal().next_file() == nullptr;
}

}  // namespace

Delivery::Delivery(Link& link, RunTable& runs, int senders) : link_(link), runs_(runs) {
  for (int i = 0; i < senders; ++i)
    threads_.emplace_back([this](const std::stop_token& stop) { send_loop(stop); });
  threads_.emplace_back([this](const std::stop_token& stop) { trickle_loop(stop); });
}

void Delivery::notify(const Waiting& run) {
  const std::lock_guard lock(mutex_);
  const auto [turn, is_new] = turns_.try_emplace(run.run->id(), Turn::trickling);
  if (turn->second == Turn::sending) turn->second = Turn::sending_with_more;
  if (!is_new) return;
  trickling_.push_back(run);
  has_trickle_.notify_one();
}

void Delivery::notify_end(const Waiting& run) {
  const std::lock_guard lock(mutex_);
  const auto [turn, is_new] = turns_.try_emplace(run.run->id(), Turn::trickling);
  if (turn->second == Turn::sending) turn->second = Turn::sending_with_more;
  if (turn->second != Turn::trickling) return;
  std::erase_if(trickling_, [&](const Waiting& one) { return one.run == run.run; });
  turn->second = Turn::waiting;
  keeps_ends_ ? ends_.push_back(run) : enqueue(run);
}

void Delivery::enqueue(const Waiting& run) {
  turns_[run.run->id()] = Turn::waiting;
  queue_.push_back(run);
  has_work_.notify_one();
}

void Delivery::end_turn(const Waiting& run, bool has_more) {
  Turn& turn = turns_.at(run.run->id());
  if (has_more || (turn == Turn::sending_with_more && run.run->journal().has_ended())) {
    enqueue(run);
  } else if (turn == Turn::sending_with_more) {
    turn = Turn::trickling;
    trickling_.push_back(run);
    has_trickle_.notify_one();
  } else {
    turns_.erase(run.run->id());
  }
}

void Delivery::keep_ends(bool is_on) {
  const std::lock_guard lock(mutex_);
  keeps_ends_ = is_on;
  if (is_on) return;
  for (const Waiting& run : std::exchange(ends_, {})) enqueue(run);
}

bool Delivery::has_ends() {
  const std::lock_guard lock(mutex_);
  return !ends_.empty();
}

Delivery::Batch Delivery::take_ends() {
  std::unique_lock lock(mutex_);
  const std::vector<Waiting> runs = std::exchange(ends_, {});
  for (const Waiting& run : runs) turns_.at(run.run->id()) = Turn::sending;
  lock.unlock();
  return batch_of(runs);
}

Delivery::Batch Delivery::batch_of(const std::vector<Waiting>& runs) {
  Batch batch;
  for (const Waiting& waiting : runs) {
    std::optional<protocol::Report> report;
    bool is_for_senders = true;
    try {
      report = waiting.run->journal().next_report();
      is_for_senders = report ? !is_brief(*report) || batch.runs.size() == protocol::Sync::kMostItems
                              : waiting.run->journal().next_file() != nullptr;
    } catch (const std::exception&) {
      // Ignored: a sender meets it again, and deals with it.
    }
    if (report && !is_for_senders) {
      batch.runs.push_back(waiting);
      batch.reports.push_back(*std::move(report));
    } else {
      const std::lock_guard lock(mutex_);
      end_turn(waiting, is_for_senders);
    }
  }
  return batch;
}

void Delivery::finish(const Batch& batch, const protocol::SyncReply* reply) {
  for (std::size_t i = 0; i < batch.runs.size(); ++i) {
    Run& run = *batch.runs[i].run;
    const protocol::Report& report = batch.reports[i];
    const log::About about({run.journal().company(), batch.runs[i].task, run.id()});
    // A sender finds out why one was refused.
    const auto log_size = reply != nullptr ? reply->log_sizes[i] : std::nullopt;
    const bool has_more =
        !log_size || (acknowledge(run, report, *log_size) && !is_all_taken(run, report, *log_size));
    const std::lock_guard lock(mutex_);
    end_turn(batch.runs[i], has_more);
  }
}

void Delivery::trickle_loop(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_trickle_.wait(lock, stop, [this] { return !trickling_.empty(); }) && !stop.stop_requested()) {
    const Deadline next = Clock::now() + kTrickleInterval;
    const std::vector<Waiting> runs = std::exchange(trickling_, {});
    for (const Waiting& run : runs) turns_.at(run.run->id()) = Turn::sending;
    lock.unlock();
    if (const Batch batch = batch_of(runs); !batch.runs.empty()) {
      std::optional<protocol::SyncReply> reply;
      try {
        reply = link_.sync(
            Link::OnRefusal::raise, [&](protocol::Sync& call) { call.reports = batch.reports; }, stop);
      } catch (const std::exception&) {
        // Ignored: the senders try each by itself.
      }
      finish(batch, reply ? &*reply : nullptr);
      sleep_until(stop, next);
    }
    lock.lock();
  }
}

void Delivery::send_loop(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_work_.wait(lock, stop, [this] { return !queue_.empty(); }) && !stop.stop_requested()) {
    const Waiting next = std::move(queue_.front());
    queue_.pop_front();
    const log::About about({next.run->journal().company(), next.task, next.run->id()});
    turns_.at(next.run->id()) = Turn::sending;
    lock.unlock();
    const bool has_more = send_next(*next.run, stop);
    lock.lock();
    end_turn(next, has_more);
  }
}

bool Delivery::send_next(Run& run, const std::stop_token& stop) {
  try {
    const auto report = run.journal().next_report();
    return report ? send(run, *report, stop) : send_file(run, stop);
  } catch (const std::exception& error) {
    return retreat(run, error.what());
  }
}

bool Delivery::send(Run& run, const protocol::Report& report, const std::stop_token& stop) {
  std::optional<protocol::ReportReply> reply;
  try {
    reply = link_.report(report, stop);
  } catch (const http::Error& error) {
    if (error.code() != protocol::code::kUnknownRun) throw;
    forget_unknown(run, report);
  }
  return reply && acknowledge(run, report, reply->log_size) &&
         !(is_brief(report) && is_all_taken(run, report, reply->log_size));
}

bool Delivery::acknowledge(Run& run, const protocol::Report& report, std::uint64_t log_size) {
  const RunJournal::Receipt receipt = run.journal().acknowledge(report, log_size);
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
    const auto* refusal = dynamic_cast<const http::Error*>(&error);
    // It was delivered before a restart, and has been collected again.
    if (refusal != nullptr && refusal->code() == "conflict") {
      run.journal().drop_file();
      return true;
    }
    const std::string notice =
        fmt::format("the {} could not be stored: {}", to_string(file->kind), printable(error.what()));
    log::warn("run {}: {}", run.id().str(), notice);
    run.journal().append_log(Stream::notice, notice + "\n");
    if (refusal != nullptr && refusal->code() == kStorageFull) {
      run.journal().abandon_file(kStorageFull, "the coordinator had no room; see `trimus storage`");
    } else if (refusal != nullptr && refusal->status() == 413) {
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
    run.journal().discard();  // The usual case: its id was journalled, but no task started under it.
  } else {
    log::error("the coordinator does not know run {}; its journal is kept as {}", run.id().str(),
               run.journal().set_aside().string());
  }
  run.request_stop({reason::kSuperseded, "the coordinator does not know this run"});
  runs_.settle(run.id());
}

}  // namespace trimus::worker
