#pragma once

#include <cstdint>
#include <map>
#include <string_view>

#include "shared/model/log_limiter.h"
#include "shared/model/omission_list.h"
#include "shared/model/redactor.h"
#include "worker/journal/run_journal.h"

namespace trimus::worker {

// The one way into a run's log, used by the run's thread. It redacts secrets, and leaves out the middle of
// the task's output at the size limit, or when too much of it has missed the disk.
class RunLog {
 public:
  RunLog(RunJournal& journal, std::uint64_t max_output, Redactor redactor = {});

  void output(Stream stream, std::string_view bytes);
  // One line of Trimus's own. The caller bounds how many it writes.
  void notice(std::string_view line);
  // Writes all that was held back: the possible start of a secret, and the end of a long log. No output may
  // follow.
  void flush();
  // Notes for `result.incomplete` that something is missing. It writes no notice.
  void omit(Omission omission);
  // Flushes, and adds to the outcome's result all that is missing. Call it before the outcome is journalled.
  void finish(Outcome& outcome);
  // Only before any output.
  void set_redactor(Redactor redactor) { redactor_ = std::move(redactor); }
  // For what reaches the journal by another way: the outcome, and the names of denials.
  const Redactor& redactor() const { return redactor_; }

 private:
  RunJournal& journal_;
  Redactor redactor_;
  std::map<Stream, RedactingStream> streams_;
  LogLimiter limiter_;
  OmissionList omissions_;
};

}  // namespace trimus::worker
