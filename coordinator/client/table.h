#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "shared/json/json.h"
#include "shared/time/clock.h"

// The API's objects, laid out for people. Whatever goes into a table comes out printable.
namespace trimus::cli {

// A field as text, not yet printable: empty if it is null or absent, "yes" or "no" for a boolean, and with
// commas for an array. `path` may be dotted.
std::string text_at(const Json& object, std::string_view path);

// "5m ago" or "in 3d", in the largest unit that fits.
std::string relative_time(Timestamp time, Timestamp now);
// The same of a field, from the present. Empty if the field is null.
std::string relative_time_at(const Json& object, std::string_view path);

using Row = std::vector<std::string>;
// Left-aligned columns, two spaces apart.
std::string align(const std::vector<Row>& rows);

// A label and its value on each row. A value that is empty is left out.
struct Facts {
  std::vector<Row> rows;

  void add(const std::string& label, const std::string& value) {
    if (!value.empty()) rows.push_back({label, value});
  }
};

// A field whose name ends in `_at` is shown as a relative time, and the columns ID and TASKS show the starts
// of ids.
struct Column {
  Column(std::string title, std::string field) : heading(std::move(title)), path(std::move(field)) {}
  // Headed by the field's name, as MAX RUNNING is for `max_running` and CREATED for `created_at`.
  Column(const char* field);  // NOLINT(google-explicit-constructor): keeps a list of columns short.

  std::string heading;
  std::string path;
};

// A heading and a row for each item of the array.
std::string format_table(const Json& items, const std::vector<Column>& columns, Timestamp now);

// All that `trimus show` says of a task.
std::string format_task(const Json& task, Timestamp now);
// All that `trimus agent show` says of an agent.
std::string format_agent(const Json& agent, Timestamp now);
// Dollars, or "unknown" for a null.
std::string format_cost(const Json& usd);
// As in "online,draining".
std::string worker_state(const Json& worker);
// All that `trimus worker show` says of a worker.
std::string format_worker(const Json& worker, Timestamp now);

}  // namespace trimus::cli
