#pragma once

// How a benchmark reports. Each is a program that prints its rows, one JSON object to a line, and
// `bench-report` makes the table and the plot of them.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace trimus::bench {

// One measurement, in its row's unit.
struct Figure {
  std::string name;
  double value = 0;
};

enum class Reach {
  times_faster,    // The peer's time is at least `bound` times ours.
  at_least_times,  // Ours is at least `bound` times the peer's.
  at_most_times,   // Ours is at most `bound` times the peer's.
  under,           // Ours is below `bound`. There is no peer.
};

// One target. What has two targets is two rows.
struct Row {
  std::string what;  // Up to about 45 characters, such as "Durable cycles, 32 clients".
  std::string unit;  // Such as "ms" or "cycles/s".
  double trimus = 0;
  Figure peer;
  Reach reach = Reach::under;
  double bound = 0;            // 0 for a row that is only reported.
  std::vector<Figure> others;  // Shown beside the peer, and held to nothing.

  // What is compared with `bound`.
  double result() const;
  bool has_target() const { return bound > 0; }
  bool met() const;
  // How many times better than its target the row is. A miss is below 1.
  double margin() const;
};

std::string to_line(const Row& row);
Row parse_row(std::string_view line);

// A benchmark's whole `main`. Returns 0 once it has printed the rows, met or not, and 2 if `measure` threw.
int print_rows(const std::function<std::vector<Row>()>& measure);

}  // namespace trimus::bench
