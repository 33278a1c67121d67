// Starting on PostgreSQL, and living with its faults.
#include <csignal>

#include "coordinator/store/migrations.h"
#include "shared/text/encoding.h"
#include "tests/coordinator/cluster/cluster_fixture.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;
using test::complaint_of;
using test::eventually;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

class Postgres : public testing::Test {
 protected:
  std::function<void(Settings&)> with_key(const std::string& key) const {
    return [this, key](Settings& settings) {
      settings.database_url = database_.url();
      settings.encryption_key = key;
    };
  }

  const std::string key_ = EncryptionKey::generate().hex();
  test::PostgresServer server_;
  const test::Database database_{server_};
};

TEST_F(Postgres, CoordinatorsThatStartAtOnceMakeOneSchemaAndOneAuthority) {
  std::vector<std::future<std::string>> starts(6);
  for (auto& start : starts) {
    start =
        std::async(std::launch::async, [&] { return TestCoordinator(with_key(key_)).options().trusted_pem; });
  }
  std::set<std::string> authorities;
  for (auto& start : starts) authorities.insert(start.get());
  EXPECT_EQ(authorities.size(), 1U);
  EXPECT_EQ(database_.psql("SELECT COUNT(*) FROM authorities"), "1");
  EXPECT_EQ(database_.psql("SELECT COUNT(*) FROM schema_migrations"),
            std::to_string(newest_schema_version()));
}

TEST_F(Postgres, OneWithTheWrongKeyOrNoneRefusesToStartAndChangesNothing) {
  TestCoordinator first(with_key(key_));
  const std::string before = dump_store(postgres_at(database_.url()));
  EXPECT_THAT(complaint_of([&] { const TestCoordinator other(with_key(EncryptionKey::generate().hex())); }),
              HasSubstr("TRIMUS_ENCRYPTION_KEY is not the key that the database was sealed with"));
  first.settings.encryption_key.reset();
  EXPECT_THAT(complaint_of([&] { first.restart(); }),
              HasSubstr("set TRIMUS_ENCRYPTION_KEY to the same on each"));
  EXPECT_FALSE(fs::exists(first.file(kKeyFile)));
  EXPECT_EQ(dump_store(postgres_at(database_.url())), before);
}

TEST_F(Postgres, ADirectoryIsNeverStartedOnAnotherStoreByMistake) {
  TestCoordinator on_sqlite;
  with_key(key_)(on_sqlite.settings);
  EXPECT_THAT(complaint_of([&] { on_sqlite.restart(); }), HasSubstr("trimus-coordinator migrate"));

  TestCoordinator on_postgres(with_key(key_));
  on_postgres.settings.database_url.reset();
  EXPECT_THAT(complaint_of([&] { on_postgres.restart(); }), HasSubstr("is on PostgreSQL; set DATABASE_URL"));
  EXPECT_FALSE(fs::exists(on_postgres.file(kStoreFile)));

  const test::Database other(server_);
  on_postgres.settings.database_url = other.url();
  EXPECT_THAT(complaint_of([&] { on_postgres.restart(); }), HasSubstr("the database is empty"));
  const TestCoordinator stranger([&](Settings& settings) {
    settings.database_url = other.url();
    settings.encryption_key = key_;
  });
  EXPECT_THAT(complaint_of([&] { on_postgres.restart(); }), HasSubstr("an instance that it does not hold"));
  on_postgres.settings.database_url = database_.url();
  EXPECT_EQ(complaint_of([&] { on_postgres.restart(); }), "(accepted)");
}

TEST_F(Postgres, ABadUrlOrAnUnfitDatabaseIsNamedWithoutItsPassword) {
  for (const char* url :
       {"mysql://me:hunter2@localhost/db", "postgres://me:hunter2/x@localhost/db",
        "postgres://me:x@hunter2@localhost/db", "postgres://me:1/hunter2@localhost/db",
        "postgres://me:1/?hunter2=x@localhost/db", "postgres://localhost/db?password=x&hunter2=y",
        "host=db password=x?hunter2 sslmod=require", "postgres://me:x?hunter2=y",
        "postgres://localhost/db?sslmode=require;password=x&hunter2=y"}) {
    EXPECT_THAT(complaint_of([&] { database_at(url); }),
                AllOf(HasSubstr("DATABASE_URL is not a PostgreSQL URL"), Not(HasSubstr("hunter2"))));
  }
  EXPECT_THAT(complaint_of([] { database_at("postgres://me:hunter2@localhost/db?ssl=true&schema=public"); }),
              AllOf(HasSubstr("has the parameter \"schema\""), Not(HasSubstr("hunter2"))));
  EXPECT_EQ(complaint_of([] { database_at("postgresql://me:x%40%2F@localhost:1,[::1]:2/db"); }),
            "(accepted)");
  const std::string absent = "postgres://trimus:hunter2@/absent?host=" + server_.socket_directory().native();
  EXPECT_THAT(
      [&] { const Store store(postgres_at(absent)); },
      ThrowsMessage<StoreError>(AllOf(HasSubstr("\"absent\" does not exist"), Not(HasSubstr("hunter2")))));
  const test::Database latin(server_.socket_directory(),
                             "ENCODING 'LATIN1' LOCALE_PROVIDER libc TEMPLATE template0");
  EXPECT_THAT([&] { const Store store(postgres_at(latin.url())); },
              ThrowsMessage<StoreError>(HasSubstr("not UTF8")));
}

TEST_F(Postgres, WithNoRoomForAnotherConnectionThoseThatAreOpenCarryOn) {
  TestCoordinator coordinator(with_key(key_));
  database_.psql(
      "ALTER ROLE trimus CONNECTION LIMIT 1; SELECT pg_terminate_backend(pid, 60000) FROM (SELECT pid FROM "
      "pg_stat_activity "
      "WHERE usename = 'trimus' ORDER BY backend_start DESC OFFSET 1 LIMIT 3) AS three_readers");
  const auto open = [&] {
    return database_.psql("SELECT pid FROM pg_stat_activity WHERE usename = 'trimus' ORDER BY pid");
  };
  const std::string before = open();
  // A request that comes while the last reader is lent is still refused.
  for (int i = 0; i < 10; ++i)
    ASSERT_TRUE(eventually([&] { return verdict_of([&] { coordinator.submit(); }).status == 200; }));
  EXPECT_TRUE(eventually([&] { return open() == before; }));
}

TEST_F(Postgres, TextOfAnyBytesComesBackAsItWent) {
  Store store(postgres_at(database_.url()));
  std::vector<std::string> texts{
      "", std::string("a\0b", 3), "\xFF\xC3", "é😀", "\xF4\x8F\xBC\x80", "\xF4\x8F", "'; --"};
  for (int i = 0; i < 200; ++i) texts.push_back("\xF4\x8F" + random_bytes(6));
  for (const std::string& text : texts) {
    Row row = store.read([&](Snapshot& db) { return db.query("SELECT $1, $2", text, Bytes{text}).at(0); });
    EXPECT_EQ(to_hex(row.text()), to_hex(text));
    EXPECT_EQ(to_hex(row.text()), to_hex(text));
  }
}

TEST_F(Postgres, CommitsAreSyncedWhateverTheDatabasesDefault) {
  database_.psql("ALTER ROLE trimus SET synchronous_commit = off");
  Store store(postgres_at(database_.url()));
  EXPECT_EQ(store.write([](Transaction& db) { return db.query("SHOW synchronous_commit").at(0).text(); }),
            "on");
}

TEST_F(Postgres, ACoordinatorThatFreezesInAWriteDoesNotHoldUpTheOthersForGood) {
  TestCoordinator coordinator(with_key(key_));
  const auto frozen = postgres_at(database_.url())(Connection::Mode::write);
  frozen->begin();
  frozen->run("DELETE FROM tokens", {});
  coordinator.submit();
  EXPECT_THROW(frozen->run("COMMIT", {}), StoreAway);
  EXPECT_EQ(coordinator.list(kTasks).size(), 1U);
}

TEST_F(Postgres, ACoordinatorStopsWritingOnceANewerOneHasChangedTheSchema) {
  TestCoordinator coordinator(with_key(key_));
  database_.psql("INSERT INTO schema_migrations VALUES (999, 0); DELETE FROM news_log");
  EXPECT_EQ(verdict_of([&] { coordinator.submit(); }).status, 503);
  EXPECT_EQ(database_.psql("SELECT COUNT(*) FROM tasks"), "0");
}

class Outages : public Cluster {
 protected:
  Outages() : Cluster({.lease = 6s, .lost_after = 6s}) {}

  static int readiness(const TestCoordinator& at) {
    return verdict_of([&] { http::Client(at.options()).get("/readyz"); }).status;
  }

  void expect_a_run_to_outlast(const std::function<void()>& begin, const std::function<void()>& end) {
    const TestWorker worker(a_, "host");
    const std::string task = a_.submit({{"max_attempts", 2}});
    const RunId run = worker.start_next();

    begin();
    const Deadline long_enough = Clock::now() + terms_.lease + 1s;
    EXPECT_TRUE(eventually([&] { return readiness(b_) == 503; }));
    EXPECT_TRUE(eventually([&] {
      const Verdict refusal = verdict_of([&] { b_.submit(); });
      EXPECT_EQ(refusal.status, 503);
      EXPECT_THAT(refusal.message, HasSubstr("its database"));
      return Clock::now() > long_enough;
    }));
    EXPECT_EQ(http::Client(b_.options()).get("/healthz")["status"], "ok");

    end();
    for (const TestCoordinator* at : {&a_, &b_, &c_})
      EXPECT_TRUE(eventually([&] { return readiness(*at) == 200; }));
    // The worker stays silent until each coordinator has looked at its leases more than once.
    const std::string soon = database_.psql("SELECT (EXTRACT(EPOCH FROM now()) * 1000)::bigint + 3000");
    EXPECT_TRUE(eventually([&] {
      return database_.psql("SELECT COUNT(*) FROM coordinators WHERE lease_ends_at > " + soon) == "3";
    }));
    worker.at(c_).report(run, {}, exited(0));
    EXPECT_EQ(b_.show(task)["state"], "succeeded");
    EXPECT_EQ(b_.list(kTasks).size(), 1U);
  }
};

TEST_F(Outages, WhileTheDatabaseIsDownRequestsGet503AndNoLeaseLapses) {
  expect_a_run_to_outlast([&] { server_.crash(); }, [&] { server_.start(); });
}

TEST_F(Outages, TheSameHoldsWhileItHangs) {
  expect_a_run_to_outlast([&] { server_.signal_all(SIGSTOP); }, [&] { server_.signal_all(SIGCONT); });
}

TEST_F(Outages, AClientRepeatsNoWriteElsewhereThatMayHaveTakenEffect) {
  http::ClientOptions options = a_.options(a_.profile()["token"].get<std::string>());
  options.fallbacks = {b_.options().url};
  http::Client client(options);
  // The first commit of a task loses its connection.
  database_.psql(R"(CREATE SEQUENCE tries; GRANT ALL ON tries TO trimus;
      CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF nextval('tries') = 1 THEN PERFORM pg_terminate_backend(pg_backend_pid()); PERFORM pg_sleep(9); END IF;
        RETURN NULL; END $$;
      CREATE CONSTRAINT TRIGGER hang_up AFTER INSERT ON tasks INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION hang_up())");
  EXPECT_EQ(verdict_of([&] { client.post(kTasks, task_with()); }).code, "outcome_unknown");
  EXPECT_THAT(b_.list(kTasks), testing::IsEmpty());

  a_.stop();
  client.post(kTasks, task_with());
  EXPECT_EQ(b_.list(kTasks).size(), 1U);
}

TEST_F(Outages, AStallInWritesCostsNoCoordinatorItsPlace) {
  const auto membership = [&] {
    return database_.psql("SELECT id, dispatches FROM coordinators ORDER BY id");
  };
  const auto all_renew_for = [&](const std::string& milliseconds) {
    const std::string end =
        database_.psql("SELECT (EXTRACT(EPOCH FROM now()) * 1000)::bigint + 2000 + " + milliseconds);
    return eventually([&] {
      return database_.psql("SELECT COUNT(*) FROM coordinators WHERE lease_ends_at > " + end) == "3";
    });
  };
  ASSERT_TRUE(all_renew_for("2500")) << "long enough to evict another";
  const std::string before = membership();
  database_.psql("BEGIN; SELECT pg_advisory_xact_lock(x'7472696D7573'::bigint); SELECT pg_sleep(3); COMMIT");
  ASSERT_TRUE(all_renew_for("500"));
  EXPECT_EQ(membership(), before);
}

TEST_F(Outages, ARefusalSaysWhenToTryAgain) {
  server_.stop();
  const std::string reply = test::must_run(
      {"curl", "--silent", "--include", "--cacert", a_.file("ca.pem"), "--header",
       "Authorization: Bearer " + a_.profile()["token"].get<std::string>(), a_.options().url.str() + kTasks});
  EXPECT_THAT(reply, AllOf(testing::StartsWith("HTTP/1.1 503"), HasSubstr("\r\nRetry-After: ")));
}

}  // namespace
}  // namespace trimus::coordinator
