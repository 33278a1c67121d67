// The store, and the scheduler's promises, with time passed in and a disk that can be made to fail.
#include <future>

#include "certs/certificate.h"
#include "coordinator/store/logs.h"
#include "tests/coordinator/harness.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

const CompanyId kCompany = CompanyId::initial();

struct Disk {
  std::atomic<bool> full = false;
  std::atomic<int> commits = 0;
};

// The real engine, but for commits while the disk is full.
class WatchedConnection final : public Connection {
 public:
  WatchedConnection(std::unique_ptr<Connection> real, Disk& disk) : real_(std::move(real)), disk_(disk) {}

  const Engine& engine() const override { return real_->engine(); }
  void begin() override { real_->begin(); }
  void send(std::string_view sql, const std::vector<Value>& parameters) override {
    real_->send(sql, parameters);
  }
  void await_signal(int stop_fd) override { real_->await_signal(stop_fd); }
  Result run(std::string_view sql, const std::vector<Value>& parameters) override {
    if (sql == "COMMIT") {
      if (disk_.full) throw StoreError("database or disk is full");
      ++disk_.commits;
    }
    return real_->run(sql, parameters);
  }

 private:
  std::unique_ptr<Connection> real_;
  Disk& disk_;
};

class StoreTest : public testing::Test {
 protected:
  bool has_company(const std::string& name) {
    return store_.read([&](Snapshot& db) { return find_company(db, CompanyId::parse(name)).has_value(); });
  }

  TemporaryDirectory directory_;
  TestStore place_{directory_.path() / "trimus.db"};
  Disk disk_;
  Store store_{Connect([this](Connection::Mode mode) {
    return std::make_unique<WatchedConnection>(place_.connect()(mode), disk_);
  })};
};

TEST_F(StoreTest, SqliteWritesAheadAndSyncsEveryCommit) {
  store_.write([](Transaction& db) {
    EXPECT_EQ(db.query("PRAGMA journal_mode").at(0).text(), "wal");
    EXPECT_EQ(db.number("PRAGMA synchronous"), 2) << "FULL";
  });
}

TEST_F(StoreTest, RefusesANewerSchemaAndLeavesItAlone) {
  store_.write([](Transaction& db) { db.execute("INSERT INTO schema_migrations VALUES (999, 0)"); });
  const std::string before = dump_store(place_.connect());
  EXPECT_THAT([&] { const Store again(place_.connect()); },
              testing::ThrowsMessage<StoreError>(HasSubstr("schema version 999")));
  EXPECT_EQ(dump_store(place_.connect()), before);
}

TEST_F(StoreTest, WaitingWritesShareCommitsAndARefusedOneUndoesOnlyItself) {
  constexpr int kWriters = 40;
  const int commits_before = disk_.commits;
  std::atomic<int> started = 0;
  std::atomic<int> hooks = 0;
  std::vector<std::future<std::string>> writers(kWriters);
  for (std::size_t i = 0; i < writers.size(); ++i) {
    writers[i] = std::async(std::launch::async, test::complaint_of, [&, i] {
      ++started;
      store_.write([&](Transaction& db) {
        EXPECT_TRUE(test::eventually([&] { return started == kWriters; }));
        insert_company(db, CompanyId::parse("c" + std::to_string(i)), wall_now());
        db.after_commit([&] { ++hooks; });
        if (i % 2 == 1) throw InvalidInput("odd");
      });
    });
  }
  for (std::size_t i = 0; i < writers.size(); ++i) {
    EXPECT_EQ(writers[i].get(), i % 2 == 1 ? "odd" : "(accepted)");
    EXPECT_EQ(has_company("c" + std::to_string(i)), i % 2 == 0);
  }
  EXPECT_EQ(hooks, kWriters / 2);
  EXPECT_LT(disk_.commits - commits_before, kWriters);
}

// The lease is 120 s, and a last attempt is lost after 1,800 s.
class Promises : public StoreTest {
 protected:
  struct Host {
    WorkerIdentity identity;
    SessionId session = SessionId::generate();
  };
  // What dies with a coordinator's process.
  struct Memory {
    Memory(Store& store, Deadline now)
        : lifecycle(store, scheduler, EncryptionKey::generate(), {}, now),
          housekeeping(store, scheduler, lifecycle, {}, now) {}
    Scheduler scheduler{LeaseTerms{}};
    Lifecycle lifecycle;
    Housekeeping housekeeping;
  };

  void SetUp() override { restart(); }

  void restart() {
    memory_.emplace(store_, now_);
    for (const Host& host : {a_, b_}) {
      memory_->lifecycle.hello(host.identity, {.session = host.session, .profile = sandbox_host()}, now_);
    }
  }

  Host enrol(const std::string& name) {
    const WorkerIdentity identity{WorkerId::generate(), name, {kCompany}};
    const std::string certificate =
        certs::Authority::create(wall_now())
            .issue_worker(certs::make_request(certs::generate_key()), identity.id, wall_now(), 1h);
    const Invitation invitation{name, {kCompany}, {}, TokenId::generate(), wall_now()};
    store_.write([&](Transaction& db) {
      insert_company(db, kCompany, wall_now());
      insert_invitation(db, invitation);
      insert_worker(db, invitation, {identity, name, certificate}, wall_now());
    });
    return {identity};
  }

  void pass(std::chrono::seconds time) {
    for (; time > 0s; time -= 1s) {
      place_.age_leases(1s);
      memory_->housekeeping.tick(now_ += 1s, wall_now());
    }
  }

  TaskId submit(int max_attempts = 1) {
    const TaskSpec spec{.config = {.command = {"true"}}, .max_attempts = max_attempts};
    const TokenId token = TokenId::generate();
    return memory_->lifecycle.submit(kCompany, {spec, token, token}, now_).task.id;
  }
  std::optional<protocol::Offer> claim(const Host& host) {
    return test::offer_in(memory_->lifecycle.sync(host.identity, test::claiming(host.session), now_));
  }
  // Gives the code of the refusal, if any.
  std::string confirm(const Host& host, const protocol::Offer& offer, const RunId& run) {
    return verdict_of([&] {
             test::assignment_in(
                 memory_->lifecycle.sync(host.identity, test::confirming(host.session, run, offer), now_));
           })
        .code;
  }
  RunId start(const Host& host) {
    RunId run = RunId::generate();
    EXPECT_EQ(confirm(host, claim(host).value(), run), "");
    return run;
  }
  void report(const Host& host, const RunId& run, const std::optional<Outcome>& outcome,
              const std::string& output = "x") {
    memory_->lifecycle.report(host.identity, {kCompany, run, {{0, Stream::out, output}}, {}, outcome}, now_);
  }
  std::vector<protocol::Stop> renew(const Host& host, const RunId& run) {
    return memory_->lifecycle.sync(host.identity, test::beating(host.session, {{run}}), now_).stop;
  }
  Task task(const TaskId& id) {
    return store_.read([&](Snapshot& db) { return find_task(db, kCompany, id).value(); });
  }
  std::string_view state(const TaskId& id) { return to_string(task(id).status.state); }

  Deadline now_ = Clock::now();
  Host a_ = enrol("a");
  Host b_ = enrol("b");
  std::optional<Memory> memory_;
};

TEST_F(Promises, WhatCouldNotBeWrittenIsNeitherAcknowledgedNorOffered) {
  disk_.full = true;
  EXPECT_THROW(submit(), StoreError);
  disk_.full = false;
  EXPECT_FALSE(claim(a_));

  const TaskId id = submit();
  EXPECT_THAT(dump_store(place_.connect()), HasSubstr(id.str()));
  const RunId run = start(a_);
  disk_.full = true;
  EXPECT_THROW(report(a_, run, exited(0)), StoreError);
  disk_.full = false;
  EXPECT_EQ(state(id), "running");
  report(a_, run, exited(0));
  EXPECT_EQ(state(id), "succeeded");
}

TEST_F(Promises, AnOfferLapsesInTenSecondsAtNoCost) {
  const TaskId id = submit();
  const protocol::Offer first = claim(a_).value();
  pass(9s);
  EXPECT_FALSE(claim(b_));
  pass(1s);
  const protocol::Offer second = claim(b_).value();
  EXPECT_EQ(second.attempt, 1);
  EXPECT_EQ(task(id).attempts, 0);

  const RunId run = RunId::generate();
  EXPECT_EQ(confirm(b_, second, run), "");
  EXPECT_EQ(confirm(a_, first, RunId::generate()), test::kRunIsSpent);
  EXPECT_EQ(confirm(b_, second, RunId::generate()), test::kRunIsSpent);
  restart();
  EXPECT_EQ(confirm(b_, second, run), "") << "a repeat";
  EXPECT_EQ(task(id).attempts, 1);
}

TEST_F(Promises, ATaskStartsAtMostMaxAttemptsTimesAndItsEndNeverChanges) {
  const TaskId id = submit(3);
  const protocol::Offer stale = claim(a_).value();
  pass(10s);
  report(b_, start(b_), exited(1));
  EXPECT_EQ(confirm(a_, stale, RunId::generate()), test::kRunIsSpent);
  start(a_);
  pass(120s);
  const RunId last = start(b_);
  report(b_, last, exited(2));
  EXPECT_FALSE(claim(a_));

  report(b_, last, exited(0));
  memory_->lifecycle.cancel(kCompany, id);
  EXPECT_EQ(state(id), "failed");
  EXPECT_EQ(task(id).status.exit_code, 2);
  EXPECT_EQ(task(id).attempts, 3);
}

TEST_F(Promises, ALapsedLeaseRequeuesAndFencesTheOldRun) {
  const TaskId id = submit(2);
  const RunId old = start(a_);
  pass(119s);
  EXPECT_TRUE(renew(a_, old).empty());
  pass(119s);
  EXPECT_EQ(state(id), "running");
  pass(1s);
  EXPECT_EQ(state(id), "queued");
  const RunId current = start(b_);

  restart();
  EXPECT_EQ(renew(a_, old).at(0).reason, "superseded");
  report(a_, old, exited(0), "late");
  EXPECT_EQ(state(id), "running");
  store_.read([&](Snapshot& db) {
    const auto run = find_run(db, kCompany, old).value();
    EXPECT_EQ(run.status.state, State::lost);
    EXPECT_EQ(read_log(db, run, 0).at(0).data, "late");
  });
  report(b_, current, exited(7));
  EXPECT_EQ(task(id).status.exit_code, 7);
}

TEST_F(Promises, ALastAttemptIsUnreachableLongBeforeItIsLost) {
  const TaskId id = submit();
  const RunId run = start(a_);
  pass(119s);
  EXPECT_FALSE(memory_->scheduler.is_unreachable(id));
  pass(1s);
  EXPECT_TRUE(memory_->scheduler.is_unreachable(id));
  EXPECT_TRUE(renew(a_, run).empty());
  EXPECT_FALSE(memory_->scheduler.is_unreachable(id));

  pass(1799s);
  EXPECT_EQ(state(id), "running");
  pass(1s);
  EXPECT_EQ(state(id), "lost");
  EXPECT_EQ(task(id).status.failure.value().reason, "worker_lost");
  EXPECT_EQ(renew(a_, run).at(0).reason, "superseded");
  report(a_, run, exited(0));
  EXPECT_EQ(state(id), "lost");
}

TEST_F(Promises, LeasesExpireOnlyAfterAWholeLeaseOfUnbrokenService) {
  const std::pair<const char*, std::function<void()>> breaks[] = {{"a restart",
                                                                   [&] {
                                                                     now_ += 1h;
                                                                     restart();
                                                                   }},
                                                                  {"a stall",
                                                                   [&] {
                                                                     now_ += 1h;
                                                                     pass(1s);
                                                                   }},
                                                                  {"a store that fails", [&] {
                                                                     disk_.full = true;
                                                                     EXPECT_THROW(submit(), StoreError);
                                                                     disk_.full = false;
                                                                     pass(1s);
                                                                   }}};
  for (const auto& [why, interrupt] : breaks) {
    const TaskId id = submit(2);
    start(a_);
    pass(100s);
    interrupt();
    pass(119s);
    EXPECT_EQ(state(id), "running") << why;
    pass(1s);
    EXPECT_EQ(state(id), "queued") << why;
    memory_->lifecycle.cancel(kCompany, id);
  }
}

TEST_F(Promises, ACancelOutlivesARestartAndIsNeverRetried) {
  const TaskId id = submit(2);
  const RunId run = start(a_);
  memory_->lifecycle.cancel(kCompany, id);
  restart();
  EXPECT_EQ(renew(a_, run).at(0).reason, "cancelled");
  pass(120s);
  EXPECT_EQ(state(id), "running") << "nobody has seen its processes end";
  pass(1680s);
  EXPECT_EQ(state(id), "lost");
  EXPECT_FALSE(claim(b_));
}

TEST_F(Promises, AResultThatWaitedOutAnOutageStillCounts) {
  const TaskId id = submit(2);
  const RunId run = start(a_);
  now_ += 24h;
  restart();
  pass(60s);
  report(a_, run, exited(0));
  EXPECT_EQ(state(id), "succeeded");
  EXPECT_EQ(task(id).attempts, 1);
}

TEST_F(Promises, EndedTasksAreDeletedAfterThirtyDaysWithAllThatTheyOwn) {
  const TaskId ended = submit();
  const RunId run = start(a_);
  protocol::Report last{kCompany, run, {}, {{{"a.example", 0, "not_allowed"}, 1}}, exited(0)};
  for (std::uint64_t offset = 0; offset < 6000; ++offset) last.chunks.push_back({offset, Stream::out, "x"});
  memory_->lifecycle.report(a_.identity, last, now_);
  const TaskId waiting = submit();

  memory_->housekeeping.tick(now_ += 1min, wall_now() + std::chrono::days(29));
  EXPECT_EQ(state(ended), "succeeded");
  now_ += 1min;
  for (int tick = 0; tick < 3; ++tick)
    memory_->housekeeping.tick(now_ += 1s, wall_now() + std::chrono::days(31));
  const std::string dump = dump_store(place_.connect());
  EXPECT_THAT(dump, Not(HasSubstr(ended.str())));
  EXPECT_THAT(dump, Not(HasSubstr(run.str())));
  EXPECT_EQ(state(waiting), "queued");
}

}  // namespace
}  // namespace trimus::coordinator
