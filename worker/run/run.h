#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "shared/model/outcome.h"
#include "shared/os/io.h"
#include "worker/journal/run_journal.h"
#include "worker/run/process_test.h"

namespace trimus::worker {

// What a run's own thread shares with the worker's loops: its journal, and a way to stop it.
class Run {
 public:
  explicit Run(std::unique_ptr<RunJournal> journal) : journal_(std::move(journal)) {}

  const RunId& id() const { return journal_->run(); }
  RunJournal& journal() const { return *journal_; }

  // Any thread may ask. The first cause given stands.
  void request_stop(const Failure& cause) {
    const std::lock_guard lock(mutex_);
    if (!stop_cause_) stop_cause_ = cause;
    stop_requested_.set();
  }
  std::optional<Failure> stop_cause() const {
    const std::lock_guard lock(mutex_);
    return stop_cause_;
  }
  // Readable once there is a stop_cause().
  int stop_fd() const { return stop_requested_.fd(); }

  // Empty until its command has started.
  ProcessTest process_test() const {
    const std::lock_guard lock(mutex_);
    return process_test_;
  }
  void set_process_test(ProcessTest test) {
    const std::lock_guard lock(mutex_);
    process_test_ = std::move(test);
  }

 private:
  const std::unique_ptr<RunJournal> journal_;
  const EventFd stop_requested_;
  mutable std::mutex mutex_;
  std::optional<Failure> stop_cause_;
  ProcessTest process_test_;
};

}  // namespace trimus::worker
