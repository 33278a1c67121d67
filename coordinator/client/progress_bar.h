#pragma once

#include <cstdint>
#include <string>

#include "shared/time/clock.h"

namespace trimus::cli {

// One line of stderr, redrawn in place and wiped on destruction. Unless that is a terminal, it prints a
// plain line now and then instead, once the work has taken a while.
class ProgressBar {
 public:
  ProgressBar(std::string label, std::uint64_t total_bytes, Deadline now = Clock::now());
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { wipe(); }

  const std::string& label() const { return label_; }
  void show(std::uint64_t done_bytes, Deadline now = Clock::now());
  // Makes room for a message.
  void wipe() noexcept;

 private:
  const std::string label_;
  const std::uint64_t total_;
  const bool is_terminal_;
  Deadline next_drawing_;
  bool drawn_ = false;
};

}  // namespace trimus::cli
