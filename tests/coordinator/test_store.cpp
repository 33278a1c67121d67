#include "tests/coordinator/test_store.h"

#include <SQLiteCpp/SQLiteCpp.h>

#include <map>
#include <set>

#include "shared/text/strings.h"

namespace trimus::coordinator {

std::optional<std::string> TestStore::database_url() const {
  return database_ ? std::optional(database_->url()) : std::nullopt;
}

Connect TestStore::connect() const {
  if (database_) return postgres_at(database_->url());
  return [file = file_](Connection::Mode mode) { return open_sqlite(file, mode); };
}

void TestStore::execute(const std::string& sql) const {
  if (database_) {
    database_->psql(sql);
  } else {
    SQLite::Database(file_.string(), SQLite::OPEN_READWRITE, 5000).exec(sql);
  }
}

void TestStore::age_leases(std::chrono::milliseconds time) {
  if (!database_) return;
  if (!ageing_) ageing_ = connect()(Connection::Mode::write);
  ageing_->run("UPDATE runs SET lease_ends_at = lease_ends_at - $1", {time.count()});
}

std::string dump_store(const Connect& connect) {
  const auto connection = connect(Connection::Mode::read);
  connection->begin();
  Snapshot db(*connection);
  std::map<std::string, std::set<std::string>> tables;
  for (Row& row : db.query(db.engine().is_shared
                               ? "SELECT table_name::text, column_name::text FROM information_schema.columns "
                                 "WHERE table_schema = 'trimus'"
                               : "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c "
                                 "WHERE t.type = 'table'")) {
    std::set<std::string>& columns = tables[row.text()];
    columns.insert(row.text());
  }
  for (const char* table : {"coordinators", "news_log"}) tables.erase(table);

  std::string dump;
  for (auto& [table, columns] : tables) {
    for (const char* column : {"last_seen_at", "lease_ends_at"}) columns.erase(column);
    std::multiset<std::string> lines;
    for (Row& row : db.query("SELECT " + join({columns.begin(), columns.end()}, ", ") + " FROM " + table)) {
      std::string line = table;
      for (std::size_t i = 0; i < columns.size(); ++i) {
        const auto value = row.take<Value>();
        line += "|";
        if (const auto* text = std::get_if<std::string>(&value)) line += "'" + *text + "'";
        if (const auto* number = std::get_if<std::int64_t>(&value)) line += std::to_string(*number);
      }
      lines.insert(line + "\n");
    }
    for (const std::string& line : lines) dump += line;
  }
  return dump;
}

}  // namespace trimus::coordinator
