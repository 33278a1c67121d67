#include "worker/broker/patience.h"

#include <algorithm>

namespace trimus::worker {
namespace {

using namespace std::chrono_literals;

constexpr Clock::duration kShortestPause = 1s;
constexpr Clock::duration kLongestPause = 15s;
constexpr Clock::duration kLongestSparingPause = 2min;
// A setback so long after the last one begins a new spell. No CLI waits as long before it tries again.
constexpr Clock::duration kLull = kLongestSparingPause + 1min;

// A CLI repeats a reply that broke off only five times, so the sparing pauses must add up to minutes by then.
Clock::duration pause_after(Clock::duration spell, Setback::Retry retry) {
  return retry == Setback::Retry::sparingly ? std::clamp(3 * spell, kShortestPause, kLongestSparingPause)
                                            : std::clamp(spell, kShortestPause, kLongestPause);
}

}  // namespace

std::optional<Deadline> Patience::note(const Setback& setback, Deadline sent, Deadline now) {
  if (!began_ || sent > std::max(latest_, next_try_) + kLull) began_ = now;
  latest_ = now;
  // Also once it is no use, or a run could repeat without pause what may be billed.
  next_try_ = setback.retry == Setback::Retry::never ? Deadline::min()
                                                     : now + pause_after(now - *began_, setback.retry);
  const Deadline end = *began_ + limit_;
  const Deadline wished = now + setback.retry_after.value_or(0s);
  if (setback.retry == Setback::Retry::never || now >= end || wished > end) return std::nullopt;
  next_try_ = std::clamp(next_try_, wished, end);
  return next_try_;
}

}  // namespace trimus::worker
