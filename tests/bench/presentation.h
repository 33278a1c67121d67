#pragma once

#include <string>
#include <vector>

#include "tests/bench/row.h"

namespace trimus::bench {

// Markdown, padded so that it reads in a terminal too.
std::string table_of(const std::vector<Row>& rows);

// An SVG with a small bar chart for each measurement. It follows the reader's light or dark theme.
std::string plot_of(const std::vector<Row>& rows);

// Three significant digits, or all of a whole number's, and the unit.
std::string amount(double value, const std::string& unit);

}  // namespace trimus::bench
