#include "coordinator/store/store.h"

#include "coordinator/store/migrations.h"
#include "coordinator/store/writer.h"

namespace trimus::coordinator {
namespace {

constexpr int kReaders = 4;
constexpr std::chrono::milliseconds kPauseAfterFailure{250};

}  // namespace

Store::Store(const Connect& connect) : meters_(std::make_unique<StoreMeters>()) {
  std::unique_ptr<Connection> writing = connect(Connection::Mode::write);
  migrate(*writing);
  const bool is_shared = writing->engine().is_shared;
  writer_ = std::make_unique<Writer>(std::move(writing), *meters_, failures_);
  for (int i = 0; i < kReaders; ++i) idle_readers_.push_back(connect(Connection::Mode::read));
  if (is_shared)
    listener_ = std::thread([this, connection = connect(Connection::Mode::listen)] { listen(*connection); });
}

Store::Store(const std::filesystem::path& sqlite_file)
    : Store(Connect([&](Connection::Mode mode) { return open_sqlite(sqlite_file, mode); })) {}

Store::~Store() {
  closing_.set();
  if (listener_.joinable()) listener_.join();
}

// The connection listens before it reads, so no commit falls between the two.
void Store::listen(Connection& connection) {
  for (bool was_failing = false; !closing_.is_set();) {
    try {
      connection.begin();
      Snapshot db(connection);
      writer_->with_event_log([&](EventLog& log) { log.catch_up(db); });
      connection.run("ROLLBACK", {});
      was_failing = false;
      connection.await_signal(closing_.fd());
    } catch (const StoreError& failure) {
      if (!std::exchange(was_failing, true)) log_failure("follow", failure);
      ++failures_;
      roll_back(connection);
      closing_.wait_until(Clock::now() + kPauseAfterFailure);
    }
  }
}

void Store::follow(Follower follower) {
  writer_->with_event_log([&](EventLog& log) {
    log.follow(follower);
    try {
      if (follower.load) read([&](Snapshot& db) { log.catch_up(db); });
    } catch (...) {
      log.follow({});
      throw;
    }
  });
}

bool Store::release_space() { return writer_->release_space(); }

std::shared_future<void> Store::probe(Deadline now) { return writer_->probe(now); }

void Store::run_write(const std::function<void(Transaction&)>& job) { writer_->write(job); }

void Store::run_read(const std::function<void(Snapshot&)>& job) {
  const Deadline start = Clock::now();
  std::unique_lock lock(readers_mutex_);
  reader_returned_.wait(lock, [this] { return !idle_readers_.empty(); });
  std::unique_ptr<Connection> reader = std::move(idle_readers_.back());
  idle_readers_.pop_back();
  lock.unlock();

  std::exception_ptr error;
  bool has_failed = false;
  try {
    reader->begin();
    Snapshot snapshot(*reader);
    job(snapshot);
  } catch (const StoreError& failure) {
    log_failure("read", failure);
    ++failures_;
    has_failed = true;
    error = std::current_exception();
  } catch (...) {
    error = std::current_exception();
  }
  roll_back(*reader);
  meters_->reads.add(Clock::now() - start);

  lock.lock();
  // One that has failed is the last to be tried again.
  idle_readers_.insert(has_failed ? idle_readers_.begin() : idle_readers_.end(), std::move(reader));
  reader_returned_.notify_one();
  if (error) std::rethrow_exception(error);
}

}  // namespace trimus::coordinator
