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

using Row = std::vector<std::string>;
// Left-aligned columns, two spaces apart.
std::string align(const std::vector<Row>& rows);

struct Column {
  enum class Style { text, short_ids, time };

  std::string heading;
  std::string path;
  Style style = Style::text;
};

// A heading and a row for each item of the array.
std::string format_table(const Json& items, const std::vector<Column>& columns, Timestamp now);

// Prints JSON or a table. In place of an empty table it says `if_empty` on stderr.
void print_list(const Json& items, bool json, const std::vector<Column>& columns, std::string_view if_empty);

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
