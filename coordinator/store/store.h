#pragma once

#include <atomic>
#include <condition_variable>
#include <future>
#include <mutex>
#include <thread>
#include <type_traits>

#include "coordinator/store/event_log.h"
#include "shared/os/io.h"

namespace trimus::coordinator {

class Blobs;
class RunningDigests;
struct StoreMeters;
class Writer;

// Everything durable. Any thread may call it, but not from inside one of its own jobs. The other headers of
// this directory hold the statements, as functions of a Snapshot or a Transaction.
class Store {
 public:
  // Brings the schema up to date. Throws StoreError, also if the schema is newer than this program. It keeps
  // a copy of `connect`.
  explicit Store(const Connect& connect);
  explicit Store(const std::filesystem::path& sqlite_file);
  ~Store();

  // Runs `job(Snapshot&)` on the calling thread, and returns what it does.
  template <class Job>
  auto read(Job&& job) {
    return returning<Snapshot>(job, [this](const auto& call) { run_read(call); });
  }

  // Runs `job(Transaction&)` on the writer's thread, and returns what it does once that is on disk. Jobs
  // that wait together share one commit. If a job throws, its own writes are undone and the exception
  // reaches its caller; if the commit fails, every caller gets StoreError.
  template <class Job>
  auto write(Job&& job) {
    return returning<Transaction>(job, [this](const auto& call) { run_write(call); });
  }

  // The same for several jobs, which share one commit, in their order. It gives what each threw, if anything.
  std::vector<std::exception_ptr> write_each(const std::vector<std::function<void(Transaction&)>>& jobs);

  // A write that is only for the sake of other coordinators. It is left out if there can be no others.
  template <class Job>
  void share(Job&& job) {
    if (listener_.joinable()) write(job);
  }

  // Loads the follower now, and keeps it in step with other coordinators until an empty one replaces it.
  void follow(Follower follower);

  Blobs& blobs() { return *blobs_; }
  RunningDigests& digests() { return *digests_; }

  // One step of Connection::release_space, in its turn among the writes.
  bool release_space();

  // Grows whenever a read or a write fails with StoreError.
  std::uint64_t failures() const { return failures_; }
  const StoreMeters& meters() const { return *meters_; }

  // Finds out whether a write would be kept, by making one. The answer throws StoreError if not, and does
  // not come while the store is stuck. Callers share one that is pending or under a second old.
  std::shared_future<void> probe(Deadline now);

 private:
  template <class Handle, class Job, class Run>
  static auto returning(Job& job, const Run& run) {
    using Result = std::invoke_result_t<Job&, Handle&>;
    if constexpr (std::is_void_v<Result>) {
      run([&](Handle& handle) { job(handle); });
    } else {
      std::optional<Result> result;
      run([&](Handle& handle) { result.emplace(job(handle)); });
      return std::move(*result);
    }
  }

  // Catches up as soon as another coordinator has committed, and again after a lost connection.
  void listen(Connection& connection);
  std::unique_ptr<Connection> take_reader();
  void run_read(const std::function<void(Snapshot&)>& job);
  void run_write(const std::function<void(Transaction&)>& job);

  const Connect connect_;
  int readers_;  // Under their mutex.
  std::atomic<std::uint64_t> failures_ = 0;
  const std::unique_ptr<StoreMeters> meters_;
  std::unique_ptr<Writer> writer_;
  std::unique_ptr<Blobs> blobs_;
  const std::unique_ptr<RunningDigests> digests_;

  std::mutex readers_mutex_;
  std::condition_variable reader_returned_;
  std::vector<std::unique_ptr<Connection>> idle_readers_;

  const EventFd closing_;
  std::thread listener_;  // If the database is shared.
};

}  // namespace trimus::coordinator
