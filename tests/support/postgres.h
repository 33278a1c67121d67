#pragma once

#include <optional>
#include <string>

#include "shared/os/files.h"
#include "tests/support/background_process.h"

namespace trimus::test {

// A throw-away PostgreSQL cluster on a socket in a directory of its own. It ends with the thread that started
// it, however that ends. Its default collation is a language's, as a real one's usually is.
class PostgresServer {
 public:
  enum class Sync { off, on };

  explicit PostgresServer(Sync sync = Sync::off, const fs::path& parent = "/var/tmp");
  ~PostgresServer();

  // Returns once it takes connections.
  void start();
  void stop();
  // Every process ends at once, and the next start recovers from the WAL.
  void crash();
  // Sends it to each of its processes.
  void signal_all(int number) const;

  const fs::path& socket_directory() const { return directory_.path(); }
  pid_t pid() const { return process_->pid(); }

 private:
  Command command(std::string_view program, const std::vector<std::string>& arguments) const;
  void end(int signal);

  const Sync sync_;
  const TemporaryDirectory directory_;
  int starts_ = 0;
  std::optional<BackgroundProcess> process_;
};

// An empty database, which an ordinary role owns.
class Database {
 public:
  explicit Database(fs::path socket_directory, const std::string& options = "");
  explicit Database(const PostgresServer& server) : Database(server.socket_directory()) {}
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  std::string url() const;
  // Runs statements as the superuser, and gives what they print.
  std::string psql(const std::string& sql) const;

 private:
  const fs::path socket_directory_;
  const std::string name_;
};

// A new database, if run_cases.py is repeating this case on PostgreSQL.
std::unique_ptr<Database> database_for_this_case();

// One of PostgreSQL's own, such as pg_dump.
fs::path postgres_program(std::string_view name);

}  // namespace trimus::test
