// `migrate`, and `backup` and `restore` of an instance that is on PostgreSQL.
#include "shared/text/strings.h"
#include "tests/coordinator/stored_files.h"
#include "tests/support/instance.h"
#include "tests/support/machine.h"

namespace trimus::coordinator {
namespace {

using namespace test;
using testing::HasSubstr;

class Migration : public testing::Test {
 protected:
  CommandResult call(const Arguments& words, const std::optional<std::string>& url) const {
    Command command{.argv = Arguments{test::product_program("trimus-coordinator")} + words +
                            Arguments{"--dir", coordinator_.settings.directory},
                    .environment = environment_};
    if (url) command.environment["DATABASE_URL"] = *url;
    return run_command(command, Clock::now() + test::kPatience);
  }
  Json must(const Arguments& words, const std::string& url) const {
    const CommandResult result = call(words + Arguments{"--json"}, url);
    if (result.status != 0) throw std::runtime_error(result.err);
    return parse_json(result.out);
  }
  std::string refusal(const Arguments& words, const std::optional<std::string>& url) const {
    const CommandResult result = call(words, url);
    EXPECT_EQ(result.status, 1) << result.err;
    return result.err;
  }
  void move_to(const test::Database& database) {
    coordinator_.stop();
    must({"migrate"}, database.url());
    coordinator_.settings.database_url = database.url();
    coordinator_.start();
  }

  // Enough of them to need several pages, and one that has bytes of every kind.
  void fill() {
    coordinator_.as_operator().post("/v1/companies/default/secrets", {{"name", "KEY"}, {"value", "hush"}});
    coordinator_.as_operator().post(kEgress + "/rules", {{"rules", {"example.com"}}});
    running_ = coordinator_.submit({{"prompt", std::string("a\0b", 3)}, {"secrets", {"KEY"}}});
    run_ = worker_.start_next();
    for (std::uint64_t offset = 0; offset < 400; offset += 4)
      worker_.report(run_,
                     {{offset, offset % 8 == 0 ? Stream::out : Stream::err, std::string("\0\xFFx\n", 4)}});
    for (int i = 0; i < 520; ++i) coordinator_.submit({{"tags", "elsewhere"}});
  }

  test::PostgresServer server_;
  const test::Database database_{server_};
  const test::Database second_{server_};
  const TemporaryDirectory shelf_;
  Environment environment_ = test::bare_environment();
  TestCoordinator coordinator_;
  TestWorker worker_{coordinator_, "host"};
  std::string running_;
  RunId run_ = RunId::generate();
};

TEST_F(Migration, MovesEveryRowAndItsWorkersAndTokensCarryOn) {
  fill();
  coordinator_.stop();
  const std::string before = coordinator_.dump();
  const Json moved = must({"migrate"}, database_.url());
  EXPECT_EQ(moved["tasks"], 521);
  EXPECT_EQ(moved["running_tasks"], 1);
  EXPECT_FALSE(fs::exists(coordinator_.file(kStoreFile)));
  const fs::path old_store = moved["old_store"].get<std::string>();
  EXPECT_TRUE(dump_store([&](Connection::Mode mode) { return open_sqlite(old_store, mode); }) == before);

  const auto rows_of = [](const std::string& dump) {
    std::vector<std::string> rows = split(dump, '\n');
    std::erase_if(rows, [](const std::string& row) { return row.starts_with("schema_migrations|"); });
    return std::multiset(rows.begin(), rows.end());
  };
  const auto old_rows = rows_of(before);
  const auto new_rows = rows_of(dump_store(postgres_at(database_.url())));
  std::vector<std::string> difference;
  std::ranges::set_symmetric_difference(old_rows, new_rows, std::back_inserter(difference));
  // The new record counts as stored, for the audit and so for the company.
  const auto total = testing::AllOf(HasSubstr("storage_use|"), testing::EndsWith("|''"));
  const auto audit = testing::AllOf(HasSubstr("storage_use|"), testing::EndsWith("|'audit'"));
  EXPECT_THAT(difference,
              testing::UnorderedElementsAre(HasSubstr("audit_companies|"), HasSubstr("'instance.migrate'"),
                                            total, total, audit, audit));

  coordinator_.settings.database_url = database_.url();
  coordinator_.start();
  worker_.hello();
  worker_.report(run_, {}, exited(0));
  EXPECT_EQ(coordinator_.show(running_)["state"], "succeeded");
  coordinator_.submit({{"secrets", {"KEY"}}});
  EXPECT_EQ(worker_.confirm(worker_.claim().value(), RunId::generate()).secrets.for_run.at("KEY"), "hush");
}

TEST_F(Migration, RefusesWhatItCannotDoWholeAndLeavesTheStoreInPlace) {
  EXPECT_THAT(refusal({"migrate"}, {}), HasSubstr("set DATABASE_URL"));
  EXPECT_THAT(refusal({"migrate"}, database_.url()), HasSubstr("stop it first"));
  coordinator_.stop();
  environment_["TRIMUS_ENCRYPTION_KEY"] = EncryptionKey::generate().hex();
  EXPECT_THAT(refusal({"migrate"}, database_.url()), HasSubstr("is not the key"));
  environment_.erase("TRIMUS_ENCRYPTION_KEY");
  const TestCoordinator other([&](Settings& settings) { settings.database_url = second_.url(); });
  EXPECT_THAT(refusal({"migrate"}, second_.url()), HasSubstr("holds another instance"));

  // A failure halfway.
  const Store empty(postgres_at(database_.url()));
  database_.psql("ALTER TABLE workers ADD CONSTRAINT no_room CHECK (false)");
  EXPECT_THAT(refusal({"migrate"}, database_.url()), HasSubstr("no_room"));
  EXPECT_EQ(database_.psql("SELECT COUNT(*) FROM authorities"), "0");
  database_.psql("ALTER TABLE workers DROP CONSTRAINT no_room");

  // As if it had been killed between its commit and its last step.
  fs::rename(must({"migrate"}, database_.url())["old_store"].get<std::string>(),
             coordinator_.file(kStoreFile));
  EXPECT_THAT(refusal({"migrate"}, database_.url()), HasSubstr("holds this instance already"));
  coordinator_.start();
  EXPECT_EQ(coordinator_.list("/v1/workers").size(), 1U);
}

TEST_F(Migration, ABackupOfPostgresIsRestoredIntoANewDatabaseAndKeepsLaterRevocations) {
  fill();
  const Json token = coordinator_.make_token("admin");
  const fs::path file = shelf_.path() / "backup";
  move_to(database_);
  EXPECT_THAT(refusal({"backup", file}, {}), HasSubstr("DATABASE_URL"));
  EXPECT_THAT(refusal({"backup", file}, second_.url()), HasSubstr("holds no instance"));
  must({"backup", file}, database_.url());
  const Json log = coordinator_.as_operator().get(kTasks + "/" + running_ + "/log");
  coordinator_.submit();
  coordinator_.as_operator().remove("/v1/tokens/" + id_of(token));

  coordinator_.stop();
  EXPECT_EQ(must({"restore", file}, database_.url())["carried_over"]["revocations"], 1);
  move_to(second_);
  EXPECT_EQ(coordinator_.list(kTasks).size(), 521U);
  EXPECT_EQ(coordinator_.as_operator().get(kTasks + "/" + running_ + "/log"), log);
  http::Client revoked(coordinator_.options(token["secret"].get<std::string>()));
  EXPECT_EQ(verdict_of([&] { revoked.get("/v1/whoami"); }).status, 401);
}

TEST_F(Migration, LargeFilesGoToPostgresAndBack) {
  const std::string before = random_bytes(5 * kMiB + 1);
  const std::string across = random_bytes(2 * kMiB);
  send_upload(coordinator_.as_operator(), before);
  send_upload_part(coordinator_.as_operator(), across, 0, kMiB);
  move_to(database_);
  EXPECT_FALSE(fs::exists(coordinator_.file("trimus.db-blobs")));
  EXPECT_EQ(send_upload_part(coordinator_.as_operator(), across, kMiB, kMiB), -1);
  EXPECT_TRUE(upload_reaches_a_worker(coordinator_, before));

  const fs::path file = shelf_.path() / "backup";
  must({"backup", file}, database_.url());
  coordinator_.stop();
  must({"restore", file}, database_.url());
  coordinator_.settings.database_url.reset();
  coordinator_.start();
  EXPECT_TRUE(upload_reaches_a_worker(coordinator_, before));
  EXPECT_TRUE(upload_reaches_a_worker(coordinator_, across));
}

TEST_F(Migration, PgDumpIsABackupToo) {
  const std::string task = coordinator_.submit();
  move_to(database_);
  const fs::path file = shelf_.path() / "dump";
  test::must_run({test::postgres_program("pg_dump"), "--format=custom", "--schema=trimus", "--file", file,
                  database_.url()});
  coordinator_.stop();
  test::must_run({test::postgres_program("pg_restore"), "--single-transaction", "--no-owner", "--dbname",
                  second_.url(), file});
  coordinator_.settings.database_url = second_.url();
  coordinator_.start();
  worker_.hello();
  EXPECT_EQ(worker_.claim().value().task.str(), task);
}

}  // namespace
}  // namespace trimus::coordinator
