// What happens to the coordinator's disk: retention frees it, and it can fill.
#include <SQLiteCpp/SQLiteCpp.h>

#include "shared/protocol/files.h"
#include "shared/text/encoding.h"
#include "tests/coordinator/harness.h"
#include "tests/support/machine.h"
#include "tests/support/small_disk.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

constexpr std::uint64_t kLogBytes = 16 * kMiB;

std::uint64_t bytes_in(const fs::path& directory) {
  std::uint64_t total = 0;
  for (const auto& entry : fs::recursive_directory_iterator(directory)) {
    std::error_code gone_or_no_file;
    const std::uint64_t size = entry.file_size(gone_or_no_file);
    if (!gone_or_no_file && entry.path().filename() != "trimus.db-reserve") total += size;
  }
  return total;
}

// A task with a long log and an artifact, which the caller ends.
RunId run_with_output(TestCoordinator& coordinator, const TestWorker& worker) {
  coordinator.submit({{"workspace", Json::object()}, {"artifacts", Json::array({"*"})}});
  RunId run = worker.start_next();
  const std::string piece = random_bytes(LogChunk::kMaxBytes);
  for (std::uint64_t offset = 0; offset < kLogBytes; offset += piece.size())
    worker.report(run, {{offset, Stream::out, piece}});
  const std::string file = random_bytes(2 * kMiB);
  http::Client(coordinator.options({}, worker.identity))
      .send("POST",
            http::with_query(protocol::kFilePath, {{"company", "default"},
                                                   {"run", run.str()},
                                                   {"kind", "artifacts"},
                                                   {"sha256", sha256_hex(file)},
                                                   {"size", std::to_string(file.size())}}),
            file);
  return run;
}

TEST(RetentionOnDisk, TheSqliteFilesOfARunningCoordinatorShrinkOnceOldTasksGo) {
  TestCoordinator coordinator([](Settings& settings) { settings.retention.tasks = 1s; });
  const TestWorker worker(coordinator, "host");
  const RunId run = run_with_output(coordinator, worker);
  const std::string waiting = coordinator.submit({{"tags", "absent"}});
  EXPECT_GT(bytes_in(coordinator.settings.directory), kLogBytes);

  worker.report(run, {}, exited(0));
  EXPECT_TRUE(test::eventually([&] { return bytes_in(coordinator.settings.directory) < kMiB; }));
  EXPECT_EQ(column(coordinator.list(kTasks), "id"), Json::array({waiting}));
  EXPECT_FALSE(coordinator.list("/v1/audit").empty()) << "the audit has its own period";
}

TEST(RetentionOnDisk, AuditRecordsGoAfterTheirOwnPeriod) {
  const TemporaryDirectory directory;
  replace_file(directory.path() / "coordinator.toml", "audit_retention_seconds = '1s'\n");
  TestCoordinator coordinator([&](Settings& settings) {
    settings.retention = load_settings({{"--dir", directory.path()}}, {}).retention;
  });
  const std::string task = id_of(coordinator.connect_as("member").post(kTasks, task_with()));
  coordinator.as_operator().post(kTasks + "/" + task + "/cancel", Json::object());
  EXPECT_TRUE(test::eventually([&] { return coordinator.list("/v1/audit").empty(); }));
  EXPECT_EQ(coordinator.show(task)["state"], "cancelled");
}

class SqliteShrinking : public testing::Test {
 protected:
  static void fill_and_delete(Store& store) {
    const std::string piece = random_bytes(kMiB);
    store.write([&](Transaction& db) {
      db.execute("CREATE TABLE ballast (data BYTEA)");
      for (int i = 0; i < 24; ++i) db.execute("INSERT INTO ballast VALUES ($1)", Bytes{piece});
    });
    store.write([](Transaction& db) { db.execute("DELETE FROM ballast"); });
  }

  static int steps_to_shrink(Store& store) {
    int steps = 0;
    while (steps < 1000 && store.release_space()) ++steps;
    return steps;
  }

  TemporaryDirectory directory_;
  fs::path file_ = directory_.path() / "trimus.db";
};

TEST_F(SqliteShrinking, TakesSeveralStepsAndWaitsForALongReader) {
  Store store(file_);
  std::optional<SQLite::Database> reader(std::in_place, file_.string());
  reader->exec("BEGIN; SELECT COUNT(*) FROM tasks");
  fill_and_delete(store);
  const std::uint64_t full = bytes_in(directory_.path());
  EXPECT_EQ(steps_to_shrink(store), 0);
  EXPECT_EQ(bytes_in(directory_.path()), full);

  reader.reset();
  EXPECT_GE(steps_to_shrink(store), 3) << "a step moves 8 MiB at most";
  EXPECT_LT(bytes_in(directory_.path()), kMiB);
  EXPECT_EQ(store.failures(), 0U);
}

TEST_F(SqliteShrinking, WorksOnAStoreThatWasMadeWithoutIt) {
  SQLite::Database(file_.string(), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE)
      .exec("PRAGMA journal_mode = WAL; CREATE TABLE old (n); INSERT INTO old VALUES (7)");
  Store store(file_);
  fill_and_delete(store);
  steps_to_shrink(store);
  EXPECT_LT(bytes_in(directory_.path()), kMiB);
  EXPECT_EQ(store.read([](Snapshot& db) { return db.number("SELECT n FROM old"); }), 7);
}

TEST(FullSqliteDisk, TheCoordinatorRefusesClearlyLosesNothingAndRecovers) {
  SKIP_UNLESS_ROOT();
  const TemporaryDirectory directory;
  const test::SmallDisk disk(directory.path(), 32 * kMiB);
  TestCoordinator coordinator([&](Settings& settings) { settings.directory = directory.path() / "state"; });
  const TestWorker worker(coordinator, "host");
  std::set<std::string> acknowledged{coordinator.submit()};
  const std::string running = *acknowledged.begin();
  const RunId run = worker.start_next();

  coordinator.as_operator().post("/v1/companies/default", {{"storage", "none"}});
  // The last 2 MiB are not for tasks.
  disk.leave_bytes(3 * kMiB);
  const Json large{{"prompt", std::string(100 * kKiB, 'x')}};
  Verdict refusal;
  for (int i = 0; i < 1000 && refusal.status == 200; ++i)
    refusal = verdict_of([&] { acknowledged.insert(coordinator.submit(large)); });
  EXPECT_EQ(refusal.status, 503);
  EXPECT_THAT(refusal.message, HasSubstr("disk is full"));
  EXPECT_THAT(refusal.message, Not(HasSubstr(directory.path().string())));
  EXPECT_GT(acknowledged.size(), 1U);
  const std::vector<LogChunk> log{{0, Stream::out, std::string(LogChunk::kMaxBytes, 'y')}};
  EXPECT_EQ(verdict_of([&] { worker.report(run, log, exited(0)); }).status, 503);
  EXPECT_EQ(coordinator.show(running)["state"], "running") << "reads go on";

  disk.empty();
  EXPECT_EQ(worker.report(run, log, exited(0)), LogChunk::kMaxBytes);
  acknowledged.insert(coordinator.submit(large));
  coordinator.restart();
  EXPECT_EQ(column(coordinator.list(kTasks), "id").get<std::set<std::string>>(), acknowledged);
  EXPECT_EQ(coordinator.show(running)["state"], "succeeded");
}

}  // namespace
}  // namespace trimus::coordinator
