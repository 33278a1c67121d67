#include "coordinator/store/store.h"

#include "coordinator/store/blobs.h"
#include "coordinator/store/migrations.h"
#include "coordinator/store/running_digests.h"
#include "coordinator/store/writer.h"

namespace trimus::coordinator {
namespace {

// Beyond the first few, each is opened when all the others are busy.
constexpr int kFirstReaders = 4;
constexpr int kMostReaders = 16;
constexpr std::chrono::milliseconds kPauseAfterFailure{250};

}  // namespace

Store::Store(const Connect& connect)
    : connect_(connect),
      readers_(kFirstReaders),
      meters_(std::make_unique<StoreMeters>()),
      digests_(std::make_unique<RunningDigests>()) {
  std::unique_ptr<Connection> writing = connect(Connection::Mode::write);
  migrate(*writing);
  const bool is_shared = writing->engine().is_shared;
  const auto directory = writing->blob_directory();
  blobs_ = directory ? blobs_in_directory(*directory) : blobs_in_database(connect);
  writer_ = std::make_unique<Writer>(std::move(writing), *meters_, failures_);
  for (int i = 0; i < kFirstReaders; ++i) idle_readers_.push_back(connect(Connection::Mode::read));
  if (is_shared)
    listener_ = std::thread([this, connection = connect(Connection::Mode::listen)] { listen(*connection); });
}

Store::Store(const std::filesystem::path& sqlite_file)
    : Store(Connect([sqlite_file](Connection::Mode mode) { return open_sqlite(sqlite_file, mode); })) {}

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

std::vector<std::exception_ptr> Store::write_each(
    const std::vector<std::function<void(Transaction&)>>& jobs) {
  return writer_->write_each(jobs);
}

std::unique_ptr<Connection> Store::take_reader() {
  std::unique_lock lock(readers_mutex_);
  // Most reads are over in far less.
  const auto is_one_idle = [this] { return !idle_readers_.empty(); };
  if (!reader_returned_.wait_for(lock, std::chrono::milliseconds(5), is_one_idle) &&
      readers_ < kMostReaders) {
    ++readers_;
    lock.unlock();
    try {
      return connect_(Connection::Mode::read);
    } catch (const StoreError&) {
      lock.lock();
      --readers_;
    }
  }
  reader_returned_.wait(lock, is_one_idle);
  std::unique_ptr<Connection> reader = std::move(idle_readers_.back());
  idle_readers_.pop_back();
  return reader;
}

void Store::run_read(const std::function<void(Snapshot&)>& job) {
  const Deadline start = Clock::now();
  std::unique_ptr<Connection> reader = take_reader();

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

  const std::lock_guard lock(readers_mutex_);
  // One that has failed is the last to be tried again.
  idle_readers_.insert(has_failed ? idle_readers_.begin() : idle_readers_.end(), std::move(reader));
  reader_returned_.notify_one();
  if (error) std::rethrow_exception(error);
}

}  // namespace trimus::coordinator
