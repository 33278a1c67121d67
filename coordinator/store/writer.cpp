#include "coordinator/store/writer.h"

#include "shared/log/log.h"
#include "shared/text/units.h"

namespace trimus::coordinator {
namespace {

constexpr std::chrono::seconds kProbeLifetime{1};
// On a full disk a small write still fits where a large one was undone. So once a write has failed, the probe
// asks for room that real work could use.
constexpr std::size_t kRecoveryProbeBytes = kMiB;

// Each caller's thread gets its own.
std::exception_ptr copy_of(const StoreError& failure) {
  if (dynamic_cast<const StoreFull*>(&failure) != nullptr)
    return std::make_exception_ptr(StoreFull(failure.what()));
  if (dynamic_cast<const StoreAway*>(&failure) != nullptr)
    return std::make_exception_ptr(StoreAway(failure.what()));
  return std::make_exception_ptr(StoreError(failure.what()));
}

}  // namespace

void log_failure(const char* verb, const StoreError& failure) {
  if (dynamic_cast<const StoreAway*>(&failure) == nullptr)
    log::error("cannot {} the store: {}", verb, failure.what());
}

void roll_back(Connection& connection) {
  try {
    connection.run("ROLLBACK", {});
  } catch (const StoreError&) {
    // Ignored: after some failures the engine has rolled back by itself.
  }
}

Writer::Writer(std::unique_ptr<Connection> connection, StoreMeters& meters,
               std::atomic<std::uint64_t>& failures)
    : connection_(std::move(connection)),
      meters_(meters),
      failures_(failures),
      thread_([this] { write_until_closed(); }) {}

Writer::~Writer() {
  {
    const std::lock_guard lock(writes_mutex_);
    closing_ = true;
  }
  write_queued_.notify_one();
  thread_.join();
}

bool Writer::release_space() {
  bool has_more = false;
  write([&](Transaction& db) {
    // A hook runs on the writer's thread, and outside its transaction.
    db.after_commit([&] {
      try {
        has_more = connection_->release_space();
      } catch (const StoreError& failure) {
        log::warn("cannot shrink the store: {}", failure.what());
        roll_back(*connection_);
      }
    });
  });
  return has_more;
}

void Writer::with_event_log(const std::function<void(EventLog&)>& use) {
  const std::lock_guard turn(turn_mutex_);
  use(event_log_);
}

std::shared_future<void> Writer::probe(Deadline now) {
  const std::lock_guard lock(writes_mutex_);
  if (probe_answer_.valid()) {
    const bool is_pending = probe_answer_.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
    if (is_pending || now < probed_at_ + kProbeLifetime) return probe_answer_;
  }
  probed_at_ = now;
  probes_.push_back({.job = &probe_job_});
  probe_answer_ = probes_.back().done.get_future().share();
  write_queued_.notify_one();
  return probe_answer_;
}

void Writer::write_probe(Transaction& db) {
  if (const auto disk = db.disk_space(); disk && disk->above_floor() == 0)
    throw StoreFull("its disk is full, but for the room that is kept for revoking, cancelling and deleting");
  const std::uint64_t failures = failures_;
  const std::string padding(failures == failures_at_last_probe_ ? 0 : kRecoveryProbeBytes, '\0');
  db.execute("DELETE FROM readiness_probe");
  db.execute("INSERT INTO readiness_probe (at, padding) VALUES ($1, $2)", wall_now(), Bytes{padding});
  db.after_commit([this, failures] { failures_at_last_probe_ = failures; });
}

void Writer::write(const Job& job) {
  if (const std::exception_ptr failure = write_each({&job, 1}).front()) std::rethrow_exception(failure);
}

std::vector<std::exception_ptr> Writer::write_each(std::span<const Job> jobs) {
  const Deadline start = Clock::now();
  std::vector<std::exception_ptr> failures(jobs.size());
  if (jobs.empty()) return failures;
  std::future<void> done;
  {
    const std::lock_guard lock(writes_mutex_);
    for (std::size_t i = 0; i < jobs.size(); ++i)
      writes_.push_back({.job = &jobs[i], .failure = &failures[i]});
    done = writes_.back().done.get_future();
  }
  write_queued_.notify_one();
  done.wait();
  meters_.writes.add(Clock::now() - start);
  return failures;
}

// A batch is whatever arrived during the last commit, so a lone write waits for nothing.
void Writer::write_until_closed() {
  for (;;) {
    std::vector<PendingWrite> batch;
    std::vector<PendingWrite> probes;
    {
      std::unique_lock lock(writes_mutex_);
      write_queued_.wait(lock, [this] { return closing_ || !writes_.empty() || !probes_.empty(); });
      if (writes_.empty() && probes_.empty()) return;
      batch.swap(writes_);
      probes.swap(probes_);
    }
    serve(batch);
    serve(probes);
  }
}

void Writer::serve(std::vector<PendingWrite>& batch) {
  if (batch.empty()) return;
  const std::lock_guard turn(turn_mutex_);
  commit(batch);
  for (PendingWrite& write : batch) {
    if (!write.error) {
      for (const Transaction::Hook& hook : write.after_commit.hooks) hook();
    } else if (write.failure != nullptr) {
      *write.failure = std::exchange(write.error, nullptr);
    } else {
      write.done.set_exception(std::exchange(write.error, nullptr));
      continue;
    }
    write.done.set_value();
  }
}

void Writer::commit(std::vector<PendingWrite>& batch) {
  try {
    Transaction db(*connection_);
    connection_->begin();
    // So a job sees memory as it would if this coordinator had made every write itself.
    event_log_.catch_up(db);
    std::string events;
    for (PendingWrite& write : batch) {
      apply(write);
      events += write.after_commit.events;
    }
    if (!events.empty()) event_log_.append(db, events);
    const Deadline start = Clock::now();
    connection_->run("COMMIT", {});
    meters_.commits.add(Clock::now() - start);
    for (const Transaction::Hook& hook : db.take_after_commit().hooks) hook();
  } catch (const StoreError& failure) {
    log_failure("write", failure);
    ++failures_;
    roll_back(*connection_);
    // Refusals are replaced too: they may rest on writes that have just been undone.
    for (PendingWrite& write : batch) write.error = copy_of(failure);
  }
}

void Writer::apply(PendingWrite& write) {
  connection_->send("SAVEPOINT job", {});
  try {
    Transaction transaction(*connection_);
    (*write.job)(transaction);
    write.after_commit = transaction.take_after_commit();
  } catch (const StoreError&) {
    throw;  // A full disk, for one, can end the whole transaction.
  } catch (...) {
    write.error = std::current_exception();
    connection_->send("ROLLBACK TO SAVEPOINT job", {});
  }
  connection_->send("RELEASE SAVEPOINT job", {});
}

}  // namespace trimus::coordinator
