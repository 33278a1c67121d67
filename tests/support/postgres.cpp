#include "tests/support/postgres.h"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "shared/os/system_error.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "tests/support/expectations.h"

namespace trimus::test {
namespace {

constexpr uid_t kNobody = 65534;  // PostgreSQL does not run as root.

CommandResult call_psql(const fs::path& socket_directory, const std::string& database,
                        const std::string& sql) {
  return run_command({.argv = {postgres_program("psql"), "-XAqt", "-v", "ON_ERROR_STOP=1", "-U", "postgres",
                               "-h", socket_directory, database},
                      .environment = bare_environment()},
                     Clock::now() + kPatience, sql);
}

std::string output_of(const CommandResult& result) {
  if (result.status != 0) throw std::runtime_error("PostgreSQL failed: " + result.err);
  return std::string(trim(result.out));
}

}  // namespace

fs::path postgres_program(std::string_view name) {
  // Debian keeps a directory for each version, and none is on the PATH.
  fs::path newest;
  std::error_code absent;
  for (const fs::directory_entry& version : fs::directory_iterator("/usr/lib/postgresql", absent)) {
    if (fs::exists(version.path() / "bin/initdb")) newest = std::max(newest, version.path());
  }
  if (newest.empty()) throw std::runtime_error("there is no PostgreSQL; run install/dependencies.sh test");
  return newest / "bin" / name;
}

PostgresServer::PostgresServer(Sync sync, const fs::path& parent) : sync_(sync), directory_(parent) {
  if (::geteuid() == 0)
    checked(::chown(directory_.path().c_str(), kNobody, kNobody), "give away its directory");
  output_of(
      run_command(command("initdb", {"--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8",
                                     "--locale=C", "--locale-provider=icu", "--icu-locale=en"}),
                  Clock::now() + kPatience));
  start();
  output_of(call_psql(socket_directory(), "postgres", "CREATE ROLE trimus LOGIN"));
}

PostgresServer::~PostgresServer() {
  if (!process_) return;
  signal_all(SIGCONT);
  process_->signal(SIGQUIT);
}

Command PostgresServer::command(std::string_view program, const std::vector<std::string>& arguments) const {
  std::vector<std::string> argv{"setpriv", "--pdeathsig=QUIT"};
  if (::geteuid() == 0)
    argv.insert(argv.end(),
                {fmt::format("--reuid={}", kNobody), fmt::format("--regid={}", kNobody), "--clear-groups"});
  argv.insert(argv.end(), {postgres_program(program), "-D", directory_.path() / "data"});
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  return {.argv = std::move(argv), .environment = bare_environment(), .directory = directory_.path()};
}

void PostgresServer::start() {
  process_.emplace(command("postgres", {"-k", socket_directory(), "--listen_addresses=",
                                        "--max_connections=300", "--dynamic_shared_memory_type=mmap",
                                        sync_ == Sync::on ? "--fsync=on" : "--fsync=off"}),
                   directory_.path() / fmt::format("postgres.{}", ++starts_));
  const auto is_settled = [&] {
    return process_->has_ended() || process_->err().find("ready to accept connections") != std::string::npos;
  };
  if (!eventually(is_settled) || process_->has_ended())
    throw std::runtime_error("PostgreSQL did not start: " + process_->err());
}

void PostgresServer::stop() { end(SIGINT); }
void PostgresServer::crash() { end(SIGQUIT); }

void PostgresServer::end(int signal) {
  process_->signal(signal);
  process_->wait();
  process_.reset();
}

void PostgresServer::signal_all(int number) const {
  process_->signal(number);
  // Each child leads a group of its own.
  const CommandResult children =
      run_command({.argv = {"pgrep", "-P", std::to_string(pid())}, .environment = bare_environment()},
                  Clock::now() + kPatience);
  for (const std::string& child : split(children.out, '\n')) {
    if (!child.empty()) ::kill(std::stoi(child), number);
  }
}

Database::Database(fs::path socket_directory, const std::string& options)
    : socket_directory_(std::move(socket_directory)), name_("t" + to_hex(random_bytes(8))) {
  output_of(call_psql(socket_directory_, "postgres",
                      fmt::format("CREATE DATABASE {} OWNER trimus {}", name_, options)));
}

Database::~Database() {
  try {
    call_psql(socket_directory_, "postgres", fmt::format("DROP DATABASE {} WITH (FORCE)", name_));
  } catch (const std::exception&) {
    // Ignored: it goes with its cluster.
  }
}

std::string Database::url() const {
  return fmt::format("postgres://trimus@/{}?host={}", name_, socket_directory_.native());
}

std::string Database::psql(const std::string& sql) const {
  return output_of(call_psql(socket_directory_, name_, "SET search_path = trimus;\n" + sql));
}

std::unique_ptr<Database> database_for_this_case() {
  const auto sockets = variable(current_environment(), "TRIMUS_TEST_POSTGRES");
  return sockets ? std::make_unique<Database>(*sockets) : nullptr;
}

}  // namespace trimus::test
