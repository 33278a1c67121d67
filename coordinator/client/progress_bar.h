#pragma once

#include <cstdint>
#include <string>

#include "shared/time/clock.h"

namespace trimus::cli {

// One line of stderr, redrawn in place and wiped on destruction. It draws nothing unless that is a terminal.
class ProgressBar {
 public:
  ProgressBar(std::string label, std::uint64_t total_bytes);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { wipe(); }

  void show(std::uint64_t done_bytes);
  // Makes room for a message.
  void wipe() noexcept;

 private:
  const std::string label_;
  const std::uint64_t total_;
  Deadline next_drawing_;
  bool drawn_ = false;
};

}  // namespace trimus::cli
