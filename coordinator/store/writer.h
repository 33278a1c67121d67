#pragma once

#include <span>

#include <atomic>
#include <condition_variable>
#include <exception>
#include <future>
#include <mutex>
#include <thread>

#include "coordinator/store/event_log.h"
#include "coordinator/store/store_meters.h"

namespace trimus::coordinator {

// The one thread that writes the store, and commits together all the jobs that wait. Store's methods of the
// same names state the contract.
class Writer {
 public:
  using Job = std::function<void(Transaction&)>;

  // `meters` and `failures` must outlive it.
  Writer(std::unique_ptr<Connection> connection, StoreMeters& meters, std::atomic<std::uint64_t>& failures);
  ~Writer();

  void write(const Job& job);
  std::vector<std::exception_ptr> write_each(std::span<const Job> jobs);
  bool release_space();
  // Lends the log, while no job or hook runs.
  void with_event_log(const std::function<void(EventLog&)>& use);
  std::shared_future<void> probe(Deadline now);

 private:
  struct PendingWrite {
    const Job* job;
    // The caller's, so that the caller frees the exception too. ThreadSanitizer cannot follow one that `done`
    // shares, since its count of references is kept inside libstdc++. A probe has none.
    std::exception_ptr* failure;
    std::promise<void> done;
    std::exception_ptr error;
    Transaction::AfterCommit after_commit;
  };

  void write_until_closed();
  void serve(std::vector<PendingWrite>& batch);
  void write_probe(Transaction& db);
  void commit(std::vector<PendingWrite>& batch);
  void apply(PendingWrite& write);

  const std::unique_ptr<Connection> connection_;
  StoreMeters& meters_;
  std::atomic<std::uint64_t>& failures_;

  std::mutex turn_mutex_;  // Held from the start of a batch to the end of its hooks.
  EventLog event_log_;

  std::mutex writes_mutex_;
  std::condition_variable write_queued_;
  std::vector<PendingWrite> writes_;
  bool closing_ = false;
  std::vector<PendingWrite> probes_;  // Committed apart, so that a probe with no room fails nobody else.
  std::shared_future<void> probe_answer_;
  Deadline probed_at_;

  const Job probe_job_ = [this](Transaction& db) { write_probe(db); };
  std::uint64_t failures_at_last_probe_ = 0;  // Its own thread alone uses it.

  std::thread thread_;
};

// A lost server is logged once, by its connection.
void log_failure(const char* verb, const StoreError& failure);

// Ends the connection's transaction, if it has one.
void roll_back(Connection& connection);

}  // namespace trimus::coordinator
