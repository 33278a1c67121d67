#include "shared/model/log_limiter.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace trimus {
namespace {

// It is held in memory, for every run that is past its limit.
constexpr std::uint64_t kMaxLogEnd = 512 * kKiB;
constexpr std::size_t kStreamCount = 4;
// The order of the streams is kept for this many changes from one to another.
constexpr std::size_t kMaxTurns = 4096;
// A coordinator stores four million pieces of a log. Well before that, small ones are gathered into batches.
constexpr std::uint64_t kMaxSinglePieces = 3'000'000;
constexpr std::size_t kBatchBytes = 64 * kKiB;

}  // namespace

void LogLimiter::Held::remove(std::size_t count) {
  begin += count;
  if (begin > buffer.size() / 4) buffer.erase(0, std::exchange(begin, 0));
}

LogLimiter::LogLimiter(std::uint64_t max_bytes, Sink sink, std::uint64_t already_logged)
    : max_bytes_(max_bytes),
      end_bytes_(std::min(max_bytes / 4, kMaxLogEnd)),
      sink_(std::move(sink)),
      room_in_start_(max_bytes - end_bytes_ - std::min(already_logged, max_bytes - end_bytes_)) {}

void LogLimiter::add(Stream stream, std::string_view bytes) {
  if (bytes.empty()) return;
  // The other half of the room is for the notices of this class, and those that are added on delivery.
  if (stream == Stream::notice && notice_bytes_ + bytes.size() <= kRoomForNotices / 2) {
    notice_bytes_ += bytes.size();
    sink_(stream, bytes);
    return;
  }
  if (!start_ended_) {
    const std::string_view start = bytes.substr(0, room_in_start_);
    add_to_start(stream, start);
    bytes.remove_prefix(start.size());
    if (bytes.empty()) return;
    end_start(Omission::kSizeLimit,
              fmt::format("the log is limited to {} (limits.log_size, or a worker's max_log_size)",
                          format_size(max_bytes_)));
  }
  hold(stream, bytes);
  drop_excess();
}

void LogLimiter::add_to_start(Stream stream, std::string_view bytes) {
  room_in_start_ -= bytes.size();
  if (++pieces_ <= kMaxSinglePieces) {
    pass_on(stream, bytes);
    return;
  }
  hold(stream, bytes);
  if (held_bytes_ >= kBatchBytes) release_all();
}

void LogLimiter::end_start(const char* reason, std::string cause) {
  if (start_ended_) return;
  release_all();
  sink_(Stream::notice,
        fmt::format("{}; the run goes on, and the last {} of its output will follow when it ends\n", cause,
                    format_size(end_bytes_)));
  start_ended_ = Cause{reason, std::move(cause)};
}

std::vector<Omission> LogLimiter::finish() {
  std::vector<Omission> gaps;
  for (auto& [stream, held] : held_) {
    if (held.dropped == 0 || !start_ended_) continue;
    drop_partial_line(held);
    const std::uint64_t size = std::exchange(held.dropped, 0);
    sink_(Stream::notice, fmt::format("{} bytes of {} are left out here\n", size, to_string(stream)));
    gaps.push_back({Omission::Part::log, start_ended_->reason,
                    fmt::format("{} bytes are missing from the middle of {}: {}", size, to_string(stream),
                                start_ended_->clause)});
  }
  for (const StreamSwitch& turn : turns_) release(turn.stream, turn.taken);
  release_all();
  return gaps;
}

void LogLimiter::pass_on(Stream stream, std::string_view bytes) {
  if (bytes.empty()) return;
  held_[stream].is_mid_line = !bytes.ends_with('\n');
  sink_(stream, bytes);
}

void LogLimiter::hold(Stream stream, std::string_view bytes) {
  Held& held = held_[stream];
  // At once, since a buffer that grew step by step would leave each earlier one in the heap.
  if (held.buffer.size() > kBatchBytes) held.buffer.reserve(end_bytes_ * 3 / 2);
  held.buffer += bytes;
  held.taken += bytes.size();
  held_bytes_ += bytes.size();
  if (!turns_.empty() && turns_.back().stream == stream) turns_.pop_back();
  turns_.push_back({stream, held.taken});
  if (turns_.size() > kMaxTurns) turns_.pop_front();
}

void LogLimiter::release(Stream stream, std::uint64_t up_to) {
  Held& held = held_.at(stream);
  const std::uint64_t first = held.taken - held.bytes().size();
  if (up_to <= first) return;
  // In batches, since the sink copies what it is given.
  for (std::uint64_t at = 0; first + at < up_to; at += kBatchBytes)
    pass_on(stream, held.bytes().substr(at, std::min<std::uint64_t>(kBatchBytes, up_to - first - at)));
  held.remove(up_to - first);
  held_bytes_ -= up_to - first;
}

void LogLimiter::release_all() {
  for (const auto& [stream, held] : held_) release(stream, held.taken);
  turns_.clear();
}

void LogLimiter::drop(Held& held, std::size_t count) {
  held.remove(count);
  held.dropped += count;
  held_bytes_ -= count;
}

// The stream that holds most gives way, so a flood in one does not cost the last lines of another.
void LogLimiter::drop_excess() {
  while (held_bytes_ > end_bytes_) {
    Held& largest = std::ranges::max_element(held_, {}, [](const auto& entry) {
                      return entry.second.bytes().size();
                    })->second;
    drop(largest, std::min(held_bytes_ - end_bytes_, largest.bytes().size() - end_bytes_ / kStreamCount));
  }
}

// Otherwise the two sides of the gap would join into a line that the run never wrote.
void LogLimiter::drop_partial_line(Held& held) {
  const std::size_t newline = held.bytes().substr(0, held.bytes().size() / 2).find('\n');
  if (newline != std::string_view::npos) drop(held, held.is_mid_line ? newline : newline + 1);
}

}  // namespace trimus
