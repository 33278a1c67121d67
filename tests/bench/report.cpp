// Usage: bench-report [PLOT.svg] <ROWS
// Prints the benchmarks' rows as one table, and draws them. Exits with 1 if a target is missed.

#include <algorithm>
#include <iostream>

#include "shared/os/files.h"
#include "tests/bench/presentation.h"

int main(int argc, char** argv) {
  using namespace trimus::bench;
  try {
    std::vector<Row> rows;
    for (std::string line; std::getline(std::cin, line);) rows.push_back(parse_row(line));
    if (rows.empty()) throw std::runtime_error("nothing was measured");
    std::cout << table_of(rows);
    if (argc > 1) trimus::replace_file(trimus::fs::absolute(argv[1]), plot_of(rows), 0644);
    return std::ranges::all_of(rows, &Row::met) ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << "bench-report: " << error.what() << '\n';
    return 2;
  }
}
