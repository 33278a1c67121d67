#pragma once

#include <cstdint>
#include <map>
#include <string_view>

#include "shared/model/redactor.h"
#include "worker/journal/run_journal.h"

namespace trimus::worker {

// The one way into a run's log, used by the run's thread. It redacts secrets, and cuts the task's output,
// with a notice, at the size limit or when too much of it has missed the disk.
class RunLog {
 public:
  RunLog(RunJournal& journal, std::uint64_t max_output, Redactor redactor = {})
      : journal_(journal), max_output_(max_output), redactor_(std::move(redactor)) {}

  void output(Stream stream, std::string_view bytes);
  // One line of Trimus's own. Notices are never cut, so the caller bounds how many it writes.
  void notice(std::string_view line);
  // Writes what was held back as the possible start of a secret. Call it before the outcome is journalled.
  void flush();
  // Notes for `result.incomplete` that something is missing. It writes no notice.
  void omit(Omission omission);
  // Flushes, and adds to the outcome's result all that is missing.
  void finish(Outcome& outcome);
  // For what reaches the journal by another way: the outcome, and the names of denials.
  const Redactor& redactor() const { return redactor_; }

 private:
  void append(Stream stream, std::string_view redacted);
  void cut(std::string_view why);

  RunJournal& journal_;
  std::uint64_t max_output_;
  Redactor redactor_;
  std::map<Stream, RedactingStream> streams_;
  std::uint64_t output_size_ = 0;
  bool cut_ = false;
  std::vector<Omission> omissions_;
};

}  // namespace trimus::worker
