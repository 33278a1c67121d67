#include "coordinator/store/store.h"

#include "coordinator/store/migrations.h"
#include "coordinator/store/store_meters.h"
#include "shared/log.h"
#include "shared/text/units.h"

namespace trimus::coordinator {
namespace {

constexpr int kReaders = 4;
constexpr std::chrono::seconds kProbeLifetime{1};
// On a full disk a small write still fits where a large one was undone. So once a write has failed, the probe
// asks for room that real work could use.
constexpr std::size_t kRecoveryProbeBytes = kMiB;

void roll_back(Connection& connection) {
  try {
    connection.run("ROLLBACK", {});
  } catch (const StoreError&) {
    // Ignored: after some failures the engine has rolled back by itself.
  }
}

}  // namespace

Store::Store(const Connect& connect)
    : writer_(connect(Connection::Mode::write)), meters_(std::make_unique<StoreMeters>()) {
  migrate(*writer_);
  for (int i = 0; i < kReaders; ++i) idle_readers_.push_back(connect(Connection::Mode::read));
  writer_thread_ = std::thread([this] { write_until_closed(); });
}

Store::Store(const std::filesystem::path& sqlite_file)
    : Store(Connect([&](Connection::Mode mode) { return open_sqlite(sqlite_file, mode); })) {}

Store::~Store() {
  {
    const std::lock_guard lock(writes_mutex_);
    closing_ = true;
  }
  write_queued_.notify_one();
  writer_thread_.join();
}

bool Store::release_space() {
  bool has_more = false;
  write([&](Transaction& db) {
    // A hook runs on the writer's thread, and outside its transaction.
    db.after_commit([&] {
      try {
        has_more = writer_->release_space();
      } catch (const StoreError& failure) {
        log::warn("cannot shrink the store: {}", failure.what());
        roll_back(*writer_);
      }
    });
  });
  return has_more;
}

std::shared_future<void> Store::probe(Deadline now) {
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

void Store::write_probe(Transaction& db) {
  const std::uint64_t failures = failures_;
  const std::string padding(failures == failures_at_last_probe_ ? 0 : kRecoveryProbeBytes, '\0');
  db.execute("DELETE FROM readiness_probe");
  db.execute("INSERT INTO readiness_probe (at, padding) VALUES ($1, $2)", wall_now(), Bytes{padding});
  db.after_commit([this, failures] { failures_at_last_probe_ = failures; });
}

void Store::run_read(const std::function<void(Snapshot&)>& job) {
  const Deadline start = Clock::now();
  std::unique_lock lock(readers_mutex_);
  reader_returned_.wait(lock, [this] { return !idle_readers_.empty(); });
  std::unique_ptr<Connection> reader = std::move(idle_readers_.back());
  idle_readers_.pop_back();
  lock.unlock();

  std::exception_ptr error;
  try {
    reader->begin();
    Snapshot snapshot(*reader);
    job(snapshot);
  } catch (const StoreError& failure) {
    log::error("cannot read the store: {}", failure.what());
    ++failures_;
    error = std::current_exception();
  } catch (...) {
    error = std::current_exception();
  }
  roll_back(*reader);
  meters_->reads.add(Clock::now() - start);

  lock.lock();
  idle_readers_.push_back(std::move(reader));
  reader_returned_.notify_one();
  if (error) std::rethrow_exception(error);
}

void Store::run_write(const std::function<void(Transaction&)>& job) {
  const Deadline start = Clock::now();
  PendingWrite write{.job = &job};
  std::future<void> done = write.done.get_future();
  {
    const std::lock_guard lock(writes_mutex_);
    writes_.push_back(std::move(write));
  }
  write_queued_.notify_one();
  done.wait();
  meters_->writes.add(Clock::now() - start);
  done.get();
}

// A batch is whatever arrived during the last commit, so a lone write waits for nothing.
void Store::write_until_closed() {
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

void Store::serve(std::vector<PendingWrite>& batch) {
  if (batch.empty()) return;
  commit(batch);
  for (PendingWrite& write : batch) {
    if (write.error) {
      write.done.set_exception(std::exchange(write.error, nullptr));
      continue;
    }
    for (const Transaction::Hook& hook : write.hooks) hook();
    write.done.set_value();
  }
}

void Store::commit(std::vector<PendingWrite>& batch) {
  try {
    writer_->begin();
    for (PendingWrite& write : batch) apply(write);
    const Deadline start = Clock::now();
    writer_->run("COMMIT", {});
    meters_->commits.add(Clock::now() - start);
  } catch (const StoreError& failure) {
    log::error("cannot write the store: {}", failure.what());
    ++failures_;
    roll_back(*writer_);
    // Refusals are replaced too: they may rest on writes that have just been undone.
    const auto* full = dynamic_cast<const StoreFull*>(&failure);
    for (PendingWrite& write : batch)
      write.error = full != nullptr ? std::make_exception_ptr(*full) : std::make_exception_ptr(failure);
  }
}

void Store::apply(PendingWrite& write) {
  writer_->run("SAVEPOINT job", {});
  try {
    Transaction transaction(*writer_, write.hooks);
    (*write.job)(transaction);
  } catch (const StoreError&) {
    throw;  // A full disk, for one, can end the whole transaction.
  } catch (...) {
    write.error = std::current_exception();
    writer_->run("ROLLBACK TO SAVEPOINT job", {});
  }
  writer_->run("RELEASE SAVEPOINT job", {});
}

}  // namespace trimus::coordinator
