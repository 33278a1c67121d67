#pragma once

#include <string>
#include <string_view>

#include "worker/programs/base/descriptor.h"

namespace trimus::worker {

// Turns one run of a CLI into a readable log and a CliSummary. Its events also go, as they are, to
// Stream::event.
class EventReader {
 public:
  explicit EventReader(const CliDescriptor& cli) : cli_(cli) {}

  void take(Stream stream, std::string_view bytes, RunLog& log);
  void finish(RunLog& log);

  const CliSummary& report() const { return report_; }
  // The end of stderr, redacted. Some failures are explained only there.
  const std::string& last_errors() const { return last_errors_; }

 private:
  void take_out(std::string_view line, bool whole, RunLog& log);
  void take_err(std::string_view line, RunLog& log);
  bool read_event(std::string_view line, RunLog& log);

  const CliDescriptor& cli_;
  // A tool's result can hold a whole image, and an answer is repeated in the last event.
  LineBuffer out_{8 * kMiB};
  LineBuffer err_{64 * kKiB};
  bool has_begun_ = false;
  bool has_overflowed_ = false;
  bool may_have_missed_text_ = false;  // No message has come since an event that was too long.
  CliSummary report_;
  std::string last_errors_;
};

}  // namespace trimus::worker
