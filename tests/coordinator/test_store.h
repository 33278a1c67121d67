#pragma once

#include "coordinator/store/sql.h"
#include "tests/support/postgres.h"

namespace trimus::coordinator {

// Where a case keeps its store: in that SQLite file, or in a database of its own when run_cases.py repeats
// the case on PostgreSQL. It repeats none that has "Sqlite" in its name.
class TestStore {
 public:
  explicit TestStore(fs::path file) : file_(std::move(file)), database_(test::database_for_this_case()) {}

  std::optional<std::string> database_url() const;
  Connect connect() const;
  // Runs statements behind the coordinator's back.
  void execute(const std::string& sql) const;
  // For a case that passes time in: a database's clock cannot be moved, so its leases are.
  void age_leases(std::chrono::milliseconds time);

 private:
  const fs::path file_;
  const std::unique_ptr<test::Database> database_;
  std::unique_ptr<Connection> ageing_;
};

// Every row of every table, less what changes by itself as time passes.
std::string dump_store(const Connect& connect);

}  // namespace trimus::coordinator
