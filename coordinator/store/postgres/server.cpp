#include "coordinator/store/postgres/server.h"

#include <array>

#include "coordinator/store/postgres/pooler.h"
#include "shared/base/invalid_input.h"
#include "shared/log/log.h"
#include "shared/text/strings.h"

namespace trimus::coordinator::postgres {
namespace {

constexpr std::chrono::milliseconds kPauseBetweenTries{100};
constexpr std::chrono::seconds kQuickRefusal{1};

using Setting = std::pair<const char*, const char*>;

// The URL may override these. With them, a server that vanishes is noticed in ten seconds.
constexpr std::array kDefaults{Setting{"fallback_application_name", "trimus-coordinator"},
                               Setting{"target_session_attrs", "read-write"},
                               Setting{"connect_timeout", "3"},
                               Setting{"keepalives_idle", "5"},
                               Setting{"keepalives_interval", "1"},
                               Setting{"tcp_user_timeout", "10000"}};

// Plans are kept, and one that was made while a table was nearly empty must not scan it once it is not.
constexpr const char* kSessionSettings =
    "SELECT set_config('search_path', 'trimus', false), set_config('enable_seqscan', 'off', false), "
    "set_config('jit', 'off', false), set_config('tcp_keepalives_idle', '5', false), "
    "set_config('tcp_keepalives_interval', '1', false), set_config('tcp_user_timeout', '10000', false), "
    "set_config('synchronous_commit', REPLACE(current_setting('synchronous_commit'), 'off', 'on'), false)";

constexpr const char* kEndFrozenWriter =
    "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid) "
    "WHERE locktype = 'advisory' AND granted AND (classid::bigint << 32 | objid::bigint) = $1 "
    "AND datname = current_database() AND usename = current_user AND wait_event_type = 'Client' "
    "AND state_change < clock_timestamp() - interval '5 seconds'";

using Options = std::unique_ptr<PQconninfoOption, decltype(&::PQconninfoFree)>;

Options parse(const std::string& url) {
  return {pq().conninfoParse(url.c_str(), nullptr), pq().conninfoFree};
}

// libpq's own complaint would quote the password. And it takes what follows a bare @ or / there for the host,
// the port or the database, which a failed connection would then name.
bool is_well_formed(const std::string& url) {
  const Options options = parse(url);
  if (!options) return false;
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    const std::string_view key = option->keyword;
    const std::string_view value = option->val == nullptr ? "" : option->val;
    if (key == "port" && value.find_first_not_of("0123456789,") != value.npos) return false;
    if ((key == "host" || key == "dbname") && value.find('@') != value.npos) return false;
  }
  return true;
}

// Says nothing where the name may be part of a password: in what is no URL, before an @, or after a password.
std::optional<std::string> unknown_parameter(std::string_view url) {
  const std::size_t query = url.find('?');
  if (query == url.npos || url.find('@', query) != url.npos) return std::nullopt;
  const std::string base(url.substr(0, query));
  if (!base.starts_with("postgres") || !is_well_formed(base)) return std::nullopt;
  for (const std::string& parameter : split(url.substr(query + 1), '&')) {
    const std::size_t equals = parameter.find('=');
    std::string name = parameter.substr(0, equals);
    if (equals == parameter.npos || to_lower(parameter).find("password") != parameter.npos) break;
    if (!parse("postgres://?" + parameter) && !parse("postgres://?" + name + "=1")) return name;
  }
  return std::nullopt;
}

[[noreturn]] void give_up() { throw StoreAway("it does not answer"); }

}  // namespace

Server::Server(std::string_view url) : url_(trim(url)) {
  if (is_well_formed(url_)) return;
  if (const auto name = unknown_parameter(url_)) {
    throw InvalidInput("has the parameter " + quote(*name) +
                       ", which libpq does not know; remove it, or spell it as libpq's manual does");
  }
  throw InvalidInput(
      "is not a PostgreSQL URL; write postgres://USER:PASSWORD@HOST:PORT/DATABASE with no quotes in the "
      "value, with any of %@:/? in the password percent-encoded, and after a ? only parameters that libpq "
      "knows, such as sslmode");
}

Pipeline Server::log_in() const {
  std::vector<Setting> settings(kDefaults.begin(), kDefaults.end());
  settings.insert(settings.end(),
                  {{"dbname", url_.c_str()}, {"client_encoding", "UTF8"}, {nullptr, nullptr}});
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : settings) {
    keys.push_back(key);
    values.push_back(value);
  }
  RawConnection connection(pq().connectdbParams(keys.data(), values.data(), /*expand_dbname=*/1));
  if (pq().status(connection.get()) != CONNECTION_OK) throw StoreAway(last_error(connection.get()));
  const char* encoding = pq().parameterStatus(connection.get(), "server_encoding");
  if (encoding == nullptr || std::string_view(encoding) != "UTF8") {
    throw StoreError(
        "the database's encoding is not UTF8; make it with `createdb --encoding UTF8 --template template0`");
  }
  return Pipeline(std::move(connection));
}

Pipeline Server::dial() const {
  Pipeline pipeline = log_in();
  require_own_session(pipeline, [this] { return log_in(); });
  pipeline.send(kSessionSettings, {});
  pipeline.finish(give_up);
  return pipeline;
}

Pipeline Server::connect() {
  std::unique_lock lock(mutex_);
  if (problem_) {
    if (Clock::now() < next_try_) throw StoreAway(*problem_);
    next_try_ = Deadline::max();
  }
  lock.unlock();
  const Deadline dialled_at = Clock::now();
  try {
    Pipeline pipeline = dial();
    lock.lock();
    if (std::exchange(problem_, std::nullopt)) log::info("PostgreSQL is back");
    has_connected_ = true;
    return pipeline;
  } catch (const StoreError& failure) {
    lock.lock();
    const std::string problem = std::string("cannot connect to PostgreSQL: ") + failure.what();
    // At a start, the caller says why it stops.
    if (has_connected_ && problem != problem_) log::error("{}; requests get 503 until it is back", problem);
    problem_ = problem;
    // A quick refusal, such as for too many clients, says nothing against the connections that are open.
    if (Clock::now() - dialled_at > kQuickRefusal) ++silences_;
    next_try_ = Clock::now() + kPauseBetweenTries;
    throw StoreAway(problem);
  }
}

std::uint64_t Server::silences() {
  const std::lock_guard lock(mutex_);
  return silences_;
}

void Server::check_up() {
  Pipeline pipeline = connect();
  pipeline.send(kEndFrozenWriter, {kWriteLock});
  if (!pipeline.finish(give_up).rows.empty())
    log::warn("another coordinator froze in the middle of a write, so that write was undone");
}

}  // namespace trimus::coordinator::postgres
