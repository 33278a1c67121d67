#include "coordinator/offhost/dispatched_job.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <limits>

#include "coordinator/offhost/patience.h"
#include "shared/base/storage_codes.h"
#include "shared/http/error.h"
#include "shared/model/omission_list.h"
#include "shared/os/system_error.h"
#include "shared/text/printable_lines.h"
#include "shared/tree/nameless_file.h"

namespace trimus::coordinator {
namespace {

// Of what a stopped run logs while its source is away, this much is kept beside the end.
constexpr std::uint64_t kMaxUndeliveredBytes = 16 * kMiB;
constexpr int kMaxStalledParts = 3;

Outcome ending_for(StopCause cause, const TaskSpec& spec) {
  if (cause == StopCause::timed_out) {
    return {.state = State::timed_out,
            .failure = Failure{reason::kTimeout,
                               fmt::format("it ran past its timeout_seconds of {}", spec.timeout.count())}};
  }
  if (cause == StopCause::revoked)
    return {.state = State::lost, .failure = Failure{reason::kPeerRevoked, "the peer was revoked"}};
  if (cause == StopCause::superseded)
    return {.state = State::cancelled, .failure = Failure{reason::kSuperseded, "it was given up for lost"}};
  return {.state = State::cancelled, .failure = Failure{reason::kCancelled, "cancelled while running"}};
}

}  // namespace

DispatchedJob::DispatchedJob(Surroundings around, JournalEntry entry, JobFacts facts)
    : around_(around),
      entry_(std::move(entry)),
      facts_(std::move(facts)),
      log_size_(stored_log_size()),
      logged_size_(log_size_),
      limiter_(
          facts_.max_log_size.value_or(std::numeric_limits<std::uint64_t>::max()),
          [this](Stream stream, std::string_view bytes) { queue(stream, bytes); }, log_size_) {
  for (const auto& [name, value] : facts_.secrets) conceal(name, value);
  if (!facts_.resumed || !limiter_.is_start_full()) return;
  omit(
      {Omission::Part::log, Omission::kInterrupted,
       "output may be missing from the middle of the log: the coordinator stopped while it held the end of a "
       "log that was near its limit"});
}

bool DispatchedJob::run(const Executor& executor) {
  std::optional<Outcome> outcome = execute(executor);
  end_log(outcome);
  if (outcome) outcome = redactor_.redact(std::move(*outcome));
  deliver(detach_token(), outcome);
  return outcome.has_value();
}

std::uint64_t DispatchedJob::stored_log_size() const {
  if (!facts_.resumed) return 0;
  const protocol::Report nothing{.company = facts_.company, .run = facts_.run};
  return patiently(around_.stop.detach_token(), [&] { return around_.source.report(nothing); }).log_size;
}

void DispatchedJob::end_log(const std::optional<Outcome>& outcome) {
  const bool may_be_cut_off = !outcome || outcome->state != State::succeeded;
  for (auto& [stream, redacting] : streams_) {
    // What was held back looks like the start of a secret. A whole one comes out as its mark.
    const std::string held = redacting.finish();
    const bool is_exposed = held.size() >= Redactor::kShortestValue && !held.ends_with(']');
    add_to_log(stream, may_be_cut_off && is_exposed ? "[redacted]" : held);
  }
  // A detached run goes on, so what is held is not its end, and the next process needs the room.
  if (!outcome) return;
  for (Omission& gap : limiter_.finish()) omit(std::move(gap));
}

std::optional<Outcome> DispatchedJob::execute(const Executor& executor) {
  Outcome outcome{.state = State::failed};
  try {
    // One that has saved something must be given the chance to end what it began.
    if (!stop_cause() || !state().empty()) outcome = executor(*this);
  } catch (const std::exception& error) {
    outcome.failure = Failure{reason::kDispatchError, error.what()};
  }
  const auto cause = stop_cause();
  if (!cause || outcome.state == State::succeeded) return outcome;
  if (cause == StopCause::detached) return std::nullopt;
  Outcome stopped = ending_for(*cause, facts_.spec);
  stopped.result = std::move(outcome.result);
  return stopped;
}

void DispatchedJob::conceal(const std::string& name, const std::string& value) {
  concealed_.for_worker[name] = value;
  // Of `Bearer TOKEN`, the other side may repeat the token alone.
  if (const auto space = value.rfind(' '); space != value.npos)
    concealed_.for_run[name] = value.substr(space + 1);
  redactor_ = Redactor(concealed_);
  for (auto& [stream, redacting] : streams_) {
    const std::string held = redacting.finish();
    redacting = RedactingStream(redactor_);
    add_to_log(stream, redacting.feed(held));
  }
}

void DispatchedJob::log(Stream stream, std::string_view bytes) {
  if (bytes.empty()) return;
  if (!undelivered_.empty() && log_size_ - undelivered_.front().offset > kMaxUndeliveredBytes)
    limiter_.end_start(Omission::kInterrupted, "the log could not be stored while the run was stopping");
  if (stream == Stream::notice) {
    add_to_log(stream, printable_lines(redactor_.redact(bytes)) + (bytes.ends_with('\n') ? "" : "\n"));
  } else {
    add_to_log(stream, streams_.try_emplace(stream, redactor_).first->second.feed(bytes));
  }
  try {
    deliver(stop_token(), std::nullopt);
  } catch (const std::exception&) {
    // Ignored: it stays queued, and goes with the outcome.
  }
}

void DispatchedJob::omit(Omission omission) {
  omission.message = redactor_.redact(omission.message);
  if (omission.path) omission.path = redactor_.redact(*omission.path);
  omissions_.push_back(std::move(omission));
}

void DispatchedJob::add_to_log(Stream stream, std::string_view redacted) {
  logged_size_ += redacted.size();
  limiter_.add(stream, redacted);
}

void DispatchedJob::queue(Stream stream, std::string_view bytes) {
  for (std::size_t at = 0; at < bytes.size(); at += LogChunk::kMaxBytes) {
    undelivered_.push_back({log_size_, stream, std::string(bytes.substr(at, LogChunk::kMaxBytes))});
    log_size_ = undelivered_.back().end();
  }
}

void DispatchedJob::deliver(const std::stop_token& stop, const std::optional<Outcome>& outcome) {
  for (bool outcome_is_due = outcome.has_value(); outcome_is_due || !undelivered_.empty();) {
    protocol::Report report{.company = facts_.company, .run = facts_.run};
    for (const LogChunk& chunk : undelivered_) {
      if (chunk.end() - undelivered_.front().offset > protocol::Report::kMaxLogBytes) break;
      report.chunks.push_back(chunk);
    }
    if (outcome && report.chunks.size() == undelivered_.size()) {
      report.outcome = outcome;
      for (const Omission& omission : omissions_) add_omission(report.outcome->result, omission);
    }
    const std::uint64_t stored = patiently(stop, [&] { return around_.source.report(report); }).log_size;
    if (!report.chunks.empty() && stored < report.chunks.front().offset) {
      // The source was restored from a backup, and what it lacks is gone.
      const std::uint64_t gap = report.chunks.front().offset - stored;
      for (LogChunk& chunk : undelivered_) chunk.offset -= gap;
      log_size_ -= gap;
      logged_size_ -= std::min(gap, logged_size_);
      omit({Omission::Part::log, Omission::kInterrupted,
            fmt::format("{} bytes are missing from the log: its coordinator was restored from a backup",
                        gap)});
      continue;
    }
    undelivered_.erase(undelivered_.begin(), undelivered_.begin() + std::ssize(report.chunks));
    if (report.outcome) outcome_is_due = false;
  }
}

void DispatchedJob::save_state(std::string state) {
  JournalEntry next = entry_;
  next.state = std::move(state);
  patiently(stop_token(), [&] {
    around_.store.write([&](Transaction& db) {
      require_dispatch_duty(db, around_.coordinator);
      save_journal_entry(db, next);
    });
  });
  entry_ = std::move(next);
}

UniqueFd DispatchedJob::fetch_workspace(const std::string& sha256) {
  UniqueFd file = patiently(stop_token(), [&] {
    UniqueFd copy = scratch_file();
    around_.source.fetch_workspace(facts_.company, facts_.run, sha256, copy.get());
    return copy;
  });
  if (::lseek(file.get(), 0, SEEK_SET) < 0) throw_errno("rewind the workspace");
  return file;
}

UniqueFd DispatchedJob::scratch_file() { return nameless_file(around_.scratch_directory); }

void DispatchedJob::store_file(FileKind kind, int fd) {
  const auto identity = protocol::FileIdentity::of(fd);
  try {
    int stalls = 0;
    for (protocol::PartReply reply; !reply.complete;) {
      const std::uint64_t offset = reply.received;
      if (offset > identity.size || stalls > kMaxStalledParts)
        throw std::runtime_error(
            fmt::format("the task's coordinator takes no more of the {}", to_string(kind)));
      const std::string part = protocol::read_part(fd, offset);
      reply = patiently(stop_token(), [&] {
        return around_.source.send_part(facts_.company, facts_.run, kind, identity, offset, part);
      });
      if (reply.received <= offset) ++stalls;
      if (!reply.complete && stop_cause() == StopCause::detached) throw std::runtime_error("it was detached");
    }
  } catch (const http::Error& refusal) {
    if (refusal.status() == 413) {
      log(Stream::notice, fmt::format("dropped the {}: {}", to_string(kind), refusal.what()));
      const bool lacks_room = refusal.code() == kStorageFull;
      omit({part_of(kind), lacks_room ? kStorageFull : Omission::kSizeLimit,
            fmt::format("left out the {}: {} is over the coordinator's {}", to_string(kind),
                        format_size(identity.size), lacks_room ? "storage quota" : "limit")});
    } else if (refusal.status() != 409) {
      throw;
    }
  }
}

}  // namespace trimus::coordinator
