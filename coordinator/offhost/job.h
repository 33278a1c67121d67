#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "shared/model/log_chunk.h"
#include "shared/model/outcome.h"
#include "shared/model/redactor.h"
#include "shared/model/task_spec.h"
#include "shared/os/unique_fd.h"
#include "shared/protocol/files.h"
#include "shared/time/clock.h"

namespace trimus::coordinator {

// Why an executor should return. For all but the last, it first ends what it began on the other side.
enum class StopCause {
  cancelled,
  timed_out,   // By the task's timeout_seconds, counted across restarts.
  superseded,  // The run was given up for lost.
  revoked,     // Its peer was revoked or removed.
  detached     // The dispatcher is going away. Leave the other side alone: the run may be resumed.
};

// What a run's facts are, from its start to its end.
struct JobFacts {
  CompanyId company;  // The ids are the work source's: over a link, the other instance's.
  TaskId task;
  RunId run;  // The same when it is resumed, so it serves as an idempotency key.
  int attempt = 1;
  TaskSpec spec;
  Environment secrets;  // For `lambda`: its auth_header's, unless that was removed. Already concealed.
  Deadline deadline;    // When it will be stopped as `timed_out`.
  std::optional<std::uint64_t> max_log_size;
  // An earlier process had this run. Whatever that one logged and saved is kept.
  bool resumed = false;
  // For a reply: what the run that it answers saved last. Empty if that is no longer kept.
  std::string previous_state;
};

// The patch holds all that the changes do, but for the commits.
inline Omission::Part part_of(FileKind kind) {
  if (kind == FileKind::changes) return Omission::Part::commits;
  return kind == FileKind::artifacts ? Omission::Part::artifacts : Omission::Part::patch;
}

// One off-host run, as its executor sees it. For the executor's thread alone, but for the stop and its cause.
// A call that needs the store or the work source waits out their failures, and throws if the run is stopped
// meanwhile, or it is refused. Let that pass.
class Job {
 public:
  virtual ~Job() = default;

  virtual const JobFacts& facts() const = 0;

  // Hang a std::stop_callback on it to interrupt a call. The callback must not block.
  virtual std::stop_token stop_token() const = 0;
  // Fires only for `detached`, also after another cause. It interrupts the ending of the other side's work.
  virtual std::stop_token detach_token() const = 0;
  // The first cause, or `detached` once that has come.
  virtual std::optional<StopCause> stop_cause() const = 0;

  // From now on the value is redacted from the log and the outcome.
  virtual void conceal(const std::string& name, const std::string& value) = 0;
  // It knows each concealed value.
  virtual const Redactor& redactor() const = 0;
  // Any amount. It never throws. The bytes are stored on return, unless the run was stopped, or the log is so
  // near its limit that its end is held back. Notices are whole, printable lines.
  virtual void log(Stream stream, std::string_view bytes) = 0;
  // How many bytes earlier processes stored, and this one has logged, in all streams.
  virtual std::uint64_t log_size() const = 0;
  // Adds to `result.incomplete`, however the run ends. A resumed run begins with none.
  virtual void omit(Omission omission) = 0;

  // The executor's own small text, without secrets. Empty until saved, so a resumed run that finds it empty
  // has done nothing, provided that the executor saves before it acts.
  virtual const std::string& state() const = 0;
  // Durable on return.
  virtual void save_state(std::string state) = 0;

  // One of spec.workspace->stored_files(), in a nameless file on disk, positioned at its start.
  virtual UniqueFd fetch_workspace(const std::string& sha256) = 0;
  // A nameless, empty file on disk.
  virtual UniqueFd scratch_file() = 0;
  // Stores the whole of a file: a patch, a layer, or an archive of shared/archive. A second one of a kind, as
  // from a resumed run, is dropped.
  virtual void store_file(FileKind kind, int fd) = 0;
};

// Runs on a thread of its own, and many at once. An exception fails the run as `dispatch_error`. Once the job
// is stopped, the cause replaces any outcome but success, so return whatever is at hand.
using Executor = std::function<Outcome(Job&)>;

}  // namespace trimus::coordinator
