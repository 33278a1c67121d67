#include "tests/bench/row.h"

#include <cmath>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "shared/os/signals.h"

namespace trimus::bench {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Figure, name, value)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Row, what, unit, trimus, peer, reach, bound, others)

double Row::result() const {
  if (reach == Reach::under) return trimus;
  return reach == Reach::times_faster ? peer.value / trimus : trimus / peer.value;
}

double Row::margin() const {
  const bool more_is_better = reach == Reach::times_faster || reach == Reach::at_least_times;
  return more_is_better ? result() / bound : bound / result();
}

bool Row::met() const {
  if (!has_target()) return trimus > 0;
  if (reach == Reach::under) return trimus < bound;
  // A zero on either side of a ratio means that nothing was measured.
  return std::isfinite(margin()) && margin() >= 1;
}

std::string to_line(const Row& row) { return nlohmann::json(row).dump(); }

Row parse_row(std::string_view line) { return nlohmann::json::parse(line).get<Row>(); }

int print_rows(const std::function<std::vector<Row>()>& measure) {
  try {
    prepare_process();
    for (const Row& row : measure()) std::puts(to_line(row).c_str());
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", program_invocation_short_name, error.what());
    return 2;
  }
}

}  // namespace trimus::bench
