#include "coordinator/store/copying.h"

#include <fmt/core.h>

#include <algorithm>

#include "coordinator/store/event_log.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

// A row with bytes may be a large one.
constexpr std::size_t kPageRows = 500;
constexpr std::size_t kPageRowsWithBytes = 32;

struct Table {
  std::string name;
  std::vector<std::string> columns;  // The primary key's come first.
  std::vector<bool> holds_bytes;
  std::vector<std::string> key;
};

// In the order in which they were made, so each comes after those that it refers to. Four that are left out
// describe the database and its processes, not the instance. Blobs are rows in only one of the engines.
std::vector<Table> tables_of(Snapshot& sqlite) {
  std::vector<Table> tables;
  for (const std::string& name : sqlite.list<std::string>(
           "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name "
           "NOT IN ('schema_migrations', 'readiness_probe', 'news_log', 'coordinators', 'blob_pieces') "
           "ORDER BY rowid")) {
    Table& table = tables.emplace_back(Table{name});
    for (const auto& [column, type, is_key] : sqlite.list<std::string, std::string, bool>(
             "SELECT name, type, pk FROM pragma_table_info($1) ORDER BY pk = 0, pk", name)) {
      table.columns.push_back(column);
      table.holds_bytes.push_back(type == "BYTEA");
      if (is_key) table.key.push_back(column);
    }
  }
  return tables;
}

std::string placeholders(std::size_t count) {
  std::string text;
  for (std::size_t i = 1; i <= count; ++i) text += fmt::format("{}${}", i == 1 ? "" : ", ", i);
  return text;
}

void copy_rows(Snapshot& from, Connection& to, const Table& table) {
  const std::string columns = join(table.columns, ", ");
  const std::string key = join(table.key, ", ");
  const std::string insert =
      fmt::format("INSERT INTO {} ({}) VALUES ({})", table.name, columns, placeholders(table.columns.size()));
  const std::string after_key = fmt::format("WHERE ({}) > ({})", key, placeholders(table.key.size()));
  const std::size_t page_rows =
      std::ranges::count(table.holds_bytes, true) > 0 ? kPageRowsWithBytes : kPageRows;

  for (Parameters last_key;;) {
    Rows page = from.query(fmt::format("SELECT {} FROM {} {} ORDER BY {} LIMIT {}", columns, table.name,
                                       last_key.values().empty() ? "" : after_key, key, page_rows),
                           last_key);
    if (page.empty()) return;
    for (Row& row : page) {
      std::vector<Value> owned(table.columns.size());
      std::vector<Value> values;
      last_key = {};
      for (std::size_t i = 0; i < owned.size(); ++i) {
        owned[i] = row.take<Value>();
        const auto* text = std::get_if<std::string>(&owned[i]);
        values.push_back(text != nullptr && table.holds_bytes[i] ? Bytes{*text} : owned[i]);
        if (i < table.key.size()) last_key.add(owned[i]);
      }
      to.send(insert, values);
    }
  }
}

}  // namespace

std::int64_t copy_tables(Snapshot& from, Connection& to) {
  Transaction copy(to);
  std::int64_t rows = 0;
  for (const Table& table : tables_of(from.engine().is_shared ? copy : from)) {
    copy_rows(from, to, table);
    const std::string count = "SELECT COUNT(*) FROM " + table.name;
    const std::int64_t copied = copy.number(count);
    if (copied != from.number(count))
      throw StoreError("the copy of the table " + table.name + " is not whole");
    if (copy.engine().is_shared) copy.execute("ANALYZE " + table.name);
    rows += copied;
  }
  break_event_log(copy);
  return rows;
}

}  // namespace trimus::coordinator
