// With a real PgBouncer between the coordinator and PostgreSQL.
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "coordinator/store/postgres/server.h"
#include "tests/coordinator/cluster/cluster_fixture.h"

namespace trimus::coordinator {
namespace {

using test::eventually;
using testing::HasSubstr;
using testing::ThrowsMessage;

class PgBouncer : public testing::Test {
 protected:
  void configure(const std::string& settings) const {
    replace_file(directory_.path() / "pgbouncer.ini",
                 fmt::format("[databases]\npooled = host={} dbname={} user=trimus\n"
                             "[pgbouncer]\nauth_type = any\nunix_socket_dir = {}\n{}\n",
                             server_.socket_directory().native(), database_.psql("SELECT current_database()"),
                             directory_.path().native(), settings),
                 0644);
  }

  void start(const std::string& settings) {
    pooler_.reset();
    fs::permissions(directory_.path(), fs::perms::all);
    configure(settings);
    std::vector<std::string> argv{"/usr/sbin/pgbouncer", directory_.path() / "pgbouncer.ini"};
    if (::geteuid() == 0) argv.emplace_back("--user=nobody");  // It does not run as root.
    pooler_.emplace(Command{.argv = argv, .environment = test::bare_environment()},
                    directory_.path() / "pgbouncer");
    await_log("process up");
  }

  void await_log(const char* text) const {
    ASSERT_TRUE(eventually([&] { return pooler_->err().find(text) != std::string::npos; })) << text;
  }

  // Leaves that many idle sessions in the pool.
  void fill_pool(std::size_t sessions) const {
    std::vector<postgres::RawConnection> clients(sessions);
    std::vector<postgres::Pipeline> pipelines;
    pipelines.reserve(sessions);
    const std::array<const char*, 2> keys{"dbname"};
    const std::array<const char*, 2> values{url_.c_str()};
    for (postgres::RawConnection& client : clients) {
      client.reset(postgres::pq().connectdbParams(keys.data(), values.data(), 1));
      pipelines.emplace_back(std::move(client)).run_unprepared("BEGIN", [] {});
    }
    for (postgres::Pipeline& pipeline : pipelines) pipeline.run_unprepared("COMMIT", [] {});
  }

  std::function<void(Settings&)> pooled() const {
    return [this](Settings& settings) {
      settings.database_url = url_;
      settings.encryption_key = key_;
    };
  }

  const std::string key_ = EncryptionKey::generate().hex();
  test::PostgresServer server_;
  const test::Database database_{server_};
  const TemporaryDirectory directory_{"/var/tmp"};
  const std::string url_ = "postgres://trimus@/pooled?port=6432&host=" + directory_.path().native();
  std::optional<test::BackgroundProcess> pooler_;
};

TEST_F(PgBouncer, InSessionModeServesSeveralCoordinators) {
  // With no reset, a restarted coordinator is given sessions that hold its old statements.
  for (const char* settings : {"pool_mode = session", "server_reset_query ="}) {
    start(settings);
    TestCoordinator first(pooled());
    TestCoordinator second(pooled());
    first.restart();
    const TestWorker worker(second, fmt::format("host-{}", pooler_->pid()));
    const std::string task = first.submit();
    worker.report(worker.start_next(), {}, exited(0));
    EXPECT_EQ(first.show(task)["state"], "succeeded") << settings;
  }
}

TEST_F(PgBouncer, AModeThatSharesSessionsIsNamedBeforeAnythingIsWritten) {
  const std::pair<const char*, std::size_t> cases[] = {
      {"pool_mode = statement", 0},
      {"pool_mode = transaction", 0},
      {"pool_mode = transaction", 5},
      {"pool_mode = transaction\ndefault_pool_size = 1", 1},
      {"pool_mode = transaction\nserver_round_robin = 1", 2},
      {"pool_mode = transaction\nserver_round_robin = 1", 9},
  };
  for (const auto& [settings, idle_sessions] : cases) {
    start(settings);
    fill_pool(idle_sessions);
    EXPECT_THAT([&] { const Store store(postgres_at(url_)); },
                ThrowsMessage<StoreError>(HasSubstr("set pool_mode = session")))
        << settings << ", with " << idle_sessions;
  }
  EXPECT_EQ(database_.psql("SELECT COUNT(*) FROM pg_namespace WHERE nspname = 'trimus'"), "0");
}

TEST_F(PgBouncer, AChangeOfModeIsNamedAtTheNextConnectionAndCanBeUndone) {
  start("pool_mode = session");
  postgres::Server server(url_);
  server.connect();
  const auto complaint_in = [&](const char* settings, bool fails) {
    configure(settings);
    pooler_->signal(SIGHUP);
    std::string complaint;
    EXPECT_TRUE(eventually([&] {
      try {
        server.connect();
        return !fails;
      } catch (const StoreAway& failure) {
        complaint = failure.what();
        return fails;
      }
    }));
    return complaint;
  };
  EXPECT_THAT(complaint_in("pool_mode = transaction", true), HasSubstr("set pool_mode = session"));
  complaint_in("pool_mode = session", false);
}

TEST_F(PgBouncer, ItsLastSessionCanBeUsedAndAFullPoolIsNamed) {
  start("default_pool_size = 1");
  postgres::Server server(url_);
  const postgres::Pipeline last = server.connect();
  EXPECT_THAT([&] { server.connect(); }, ThrowsMessage<StoreAway>(HasSubstr("raise the pool's size")));
}

}  // namespace
}  // namespace trimus::coordinator
