#pragma once

#include <deque>
#include <filesystem>
#include <map>
#include <mutex>

#include "coordinator/offhost/job.h"
#include "coordinator/offhost/work_source.h"
#include "coordinator/store/dispatch_journal.h"
#include "coordinator/store/leases.h"
#include "coordinator/store/store.h"
#include "shared/model/log_limiter.h"
#include "shared/model/redactor.h"

namespace trimus::coordinator {

// How a dispatcher stops one run. Any thread may call it.
class StopSwitch {
 public:
  void request(StopCause cause) {
    {
      const std::lock_guard lock(mutex_);
      if (!cause_ || cause == StopCause::detached) cause_ = cause;
    }
    if (cause == StopCause::detached) detach_.request_stop();
    stop_.request_stop();
  }

  std::optional<StopCause> cause() const {
    const std::lock_guard lock(mutex_);
    return cause_;
  }
  std::stop_token stop_token() const { return stop_.get_token(); }
  std::stop_token detach_token() const { return detach_.get_token(); }

 private:
  mutable std::mutex mutex_;
  std::optional<StopCause> cause_;
  std::stop_source stop_;
  std::stop_source detach_;
};

// A confirmed run, from its executor's start to its report.
class DispatchedJob final : public Job {
 public:
  struct Surroundings {
    Store& store;
    WorkSource& source;
    const std::filesystem::path& scratch_directory;
    const StopSwitch& stop;
    const CoordinatorId& coordinator;
  };

  // For a resumed run it asks the source how long the log is, and throws as `run` does.
  DispatchedJob(Surroundings around, JournalEntry entry, JobFacts facts);

  // Runs the executor, and delivers the outcome. False if the run was detached, and is left to be resumed.
  // Throws if the source refuses the report, or is still away when the run is detached.
  bool run(const Executor& executor);

  const JobFacts& facts() const override { return facts_; }
  std::stop_token stop_token() const override { return around_.stop.stop_token(); }
  std::stop_token detach_token() const override { return around_.stop.detach_token(); }
  std::optional<StopCause> stop_cause() const override { return around_.stop.cause(); }
  void conceal(const std::string& name, const std::string& value) override;
  const Redactor& redactor() const override { return redactor_; }
  void log(Stream stream, std::string_view bytes) override;
  std::uint64_t log_size() const override { return logged_size_; }
  void omit(Omission omission) override;
  const std::string& state() const override { return entry_.state; }
  void save_state(std::string state) override;
  UniqueFd fetch_workspace(const std::string& sha256) override;
  UniqueFd scratch_file() override;
  void store_file(FileKind kind, int fd) override;

 private:
  std::optional<Outcome> execute(const Executor& executor);
  std::uint64_t stored_log_size() const;
  void end_log(const std::optional<Outcome>& outcome);
  void add_to_log(Stream stream, std::string_view redacted);
  void queue(Stream stream, std::string_view bytes);
  void deliver(const std::stop_token& stop, const std::optional<Outcome>& outcome);

  const Surroundings around_;
  JournalEntry entry_;
  const JobFacts facts_;
  RunSecrets concealed_;
  Redactor redactor_;
  std::map<Stream, RedactingStream> streams_;
  std::deque<LogChunk> undelivered_;  // They end at `log_size_`.
  std::uint64_t log_size_ = 0;
  std::uint64_t logged_size_ = 0;  // With what the limiter holds or has left out.
  LogLimiter limiter_;
  std::vector<Omission> omissions_;
};

}  // namespace trimus::coordinator
