// The store's Connection, on PostgreSQL.
#include "coordinator/store/postgres/server.h"
#include "shared/log/log.h"

namespace trimus::coordinator {
namespace {

constexpr Engine kPostgres{
    .is_shared = true,
    .text_type = "TEXT COLLATE \"C\"",
    .now = "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)",
    .count_schemas = "SELECT COUNT(to_regclass('trimus.schema_migrations'))",
    // CREATE SCHEMA IF NOT EXISTS would need the right to make one even if it does.
    .before_schema =
        "DO $$ BEGIN IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'trimus') "
        "THEN CREATE SCHEMA trimus; END IF; END $$",
    .signal_listeners = "NOTIFY trimus"};

// So that a long write does not gather in memory.
constexpr std::size_t kMostUnanswered = 64;
// A listener looks this often even with no signal, which is how it finds out that its server hangs.
constexpr std::chrono::seconds kLongestListen{5};

// While a table is nearly empty, any index looks as good as its key. Such a plan would otherwise be kept
// until autovacuum next analyses the table.
constexpr std::chrono::seconds kPlanLifetime{1};

// Any failure closes it, which ends its transaction. The next `begin` connects again.
class PostgresConnection final : public Connection {
 public:
  PostgresConnection(std::shared_ptr<postgres::Server> server, Mode mode)
      : server_(std::move(server)), mode_(mode) {
    connect();
  }

  const Engine& engine() const override { return kPostgres; }

  void begin() override {
    if (!pipeline_ || silences_ != server_->silences() || !pipeline_->is_open()) connect();
    if (mode_ == Mode::autocommit) return;
    // Each of a writer's later statements sees all that was committed before it had the lock.
    const bool writes = mode_ == Mode::write;
    send(writes ? "BEGIN ISOLATION LEVEL READ COMMITTED" : "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
         {});
    if (const Deadline now = Clock::now(); now >= replan_at_) {
      replan_at_ = now + kPlanLifetime;
      send("DISCARD PLANS", {});
    }
    if (writes) send("SELECT pg_advisory_xact_lock($1)", {postgres::kWriteLock});
  }

  void send(std::string_view sql, const std::vector<Value>& parameters) override {
    with_pipeline([&] {
      pipeline_->send(sql, parameters);
      if (pipeline_->unanswered() >= kMostUnanswered) finish();
    });
  }

  Result run(std::string_view sql, const std::vector<Value>& parameters) override {
    Result result;
    with_pipeline([&] {
      pipeline_->send(sql, parameters);
      result = finish();
    });
    return result;
  }

  void await_signal(int stop_fd) override {
    with_pipeline([&] { pipeline_->await_notification(stop_fd, Clock::now() + kLongestListen); });
  }

 private:
  void connect() {
    pipeline_.reset();
    pipeline_ = server_->connect();
    silences_ = server_->silences();
    if (mode_ == Mode::listen) run("LISTEN trimus", {});
  }

  Result finish() {
    return pipeline_->finish([this] { server_->check_up(); });
  }

  template <class Use>
  void with_pipeline(const Use& use) {
    if (!pipeline_) throw StoreAway("the connection to PostgreSQL was lost");
    try {
      use();
    } catch (const StoreError& failure) {
      pipeline_.reset();
      if (dynamic_cast<const StoreAway*>(&failure) != nullptr && silences_ == server_->silences())
        log::warn("lost a connection to PostgreSQL: {}", failure.what());
      throw;
    }
  }

  const std::shared_ptr<postgres::Server> server_;
  const Mode mode_;
  std::optional<postgres::Pipeline> pipeline_;
  Deadline replan_at_;
  std::uint64_t silences_ = 0;  // The server's, when it connected.
};

}  // namespace

Connect postgres_at(const std::string& url) {
  return [server = std::make_shared<postgres::Server>(url)](Connection::Mode mode) {
    return std::make_unique<PostgresConnection>(server, mode);
  };
}

}  // namespace trimus::coordinator
