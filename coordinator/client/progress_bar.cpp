#include "coordinator/client/progress_bar.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "shared/text/units.h"

namespace trimus::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto kBetweenLines = 5s;
constexpr std::uint64_t kWidth = 24;
constexpr std::string_view kWipeLine = "\r\033[K";

// A bar that cannot be drawn is no reason to stop.
void draw(std::string_view text) noexcept {
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, text.data(), text.size());
}

}  // namespace

ProgressBar::ProgressBar(std::string label, std::uint64_t total_bytes, Deadline now)
    : label_(std::move(label)),
      total_(total_bytes),
      is_terminal_(::isatty(STDERR_FILENO) == 1),
      next_drawing_(is_terminal_ ? now : now + kBetweenLines) {}

void ProgressBar::show(std::uint64_t done_bytes, Deadline now) {
  if (total_ == 0 || now < next_drawing_) return;
  if (!is_terminal_) {
    next_drawing_ = now + kBetweenLines;
    return draw(fmt::format("trimus: {}: {} of {}\n", label_, format_size(done_bytes), format_size(total_)));
  }
  next_drawing_ = now + 100ms;
  const std::uint64_t filled = std::min(done_bytes, total_) * kWidth / total_;
  draw(fmt::format("{}trimus: {} [{}{}] {} of {}", kWipeLine, label_, std::string(filled, '#'),
                   std::string(kWidth - filled, ' '), format_size(done_bytes), format_size(total_)));
  drawn_ = true;
}

void ProgressBar::wipe() noexcept {
  if (std::exchange(drawn_, false)) draw(kWipeLine);
}

}  // namespace trimus::cli
