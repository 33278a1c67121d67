#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "tests/bench/presentation.h"

namespace trimus::bench {
namespace {

using Cells = std::array<std::string, 6>;

std::string number(double value) {
  if (value < 100) return fmt::format("{:.{}f}", value, value < 10 ? 2 : 1);
  std::string digits = fmt::format("{:.0f}", value);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string target_of(const Row& row) {
  if (!row.has_target()) return "none";
  if (row.reach == Reach::under) return fmt::format("under {:g}", row.bound);
  if (row.reach == Reach::times_faster) return fmt::format("{:g}x faster", row.bound);
  return fmt::format("{} {:g}x", row.reach == Reach::at_least_times ? "at least" : "at most", row.bound);
}

std::string ratio_of(const Row& row) {
  if (row.reach == Reach::under) return "";
  return number(row.result()) + (row.reach == Reach::times_faster ? "x faster" : "x");
}

const char* verdict_on(const Row& row) {
  if (!row.met()) return "MISSED";
  return row.has_target() ? "met" : "";
}

std::string peers_of(const Row& row) {
  std::string text = row.reach == Reach::under ? "" : row.peer.name + ": " + amount(row.peer.value, row.unit);
  for (const Figure& other : row.others)
    text += fmt::format("{}({}: {})", text.empty() ? "" : " ", other.name, amount(other.value, row.unit));
  return text;
}

}  // namespace

std::string amount(double value, const std::string& unit) {
  return number(value) + (unit.starts_with('%') ? "" : " ") + unit;
}

std::string table_of(const std::vector<Row>& rows) {
  std::vector<Cells> lines{{"What", "Trimus", "Beside", "Ratio", "Target", "Verdict"},
                           {"---", "---", "---", "---", "---", "---"}};
  for (const Row& row : rows) {
    lines.push_back({row.what, amount(row.trimus, row.unit), peers_of(row), ratio_of(row), target_of(row),
                     verdict_on(row)});
  }
  std::array<std::size_t, std::tuple_size_v<Cells>> widths{};
  for (const Cells& cells : lines) {
    for (std::size_t i = 0; i < cells.size(); ++i) widths[i] = std::max(widths[i], cells[i].size());
  }
  std::string table;
  for (const Cells& cells : lines) {
    for (std::size_t i = 0; i < cells.size(); ++i) table += fmt::format("| {:<{}} ", cells[i], widths[i]);
    table += "|\n";
  }
  return table;
}

}  // namespace trimus::bench
