#include <gmock/gmock.h>

#include "tests/bench/presentation.h"

namespace trimus::bench {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

TEST(BenchReport, EachKindOfTargetCanBeMetAndMissed) {
  using enum Reach;
  const struct {
    Reach reach;
    double bound, trimus, peer;
    bool met;
  } cases[] = {{times_faster, 20, 10, 200, true},
               {times_faster, 20, 11, 200, false},
               {at_least_times, 2, 200, 100, true},
               {at_least_times, 2, 199, 100, false},
               {at_most_times, 2, 200, 100, true},
               {at_most_times, 2, 201, 100, false},
               {under, 20, 19, 0, true},
               {under, 20, 20, 0, false},
               {times_faster, 20, 0, 200, false},
               {at_least_times, 2, 200, 0, false}};
  for (const auto& c : cases) {
    const Row row = parse_row(
        to_line({.trimus = c.trimus, .peer = {"peer", c.peer}, .reach = c.reach, .bound = c.bound}));
    SCOPED_TRACE(to_line(row));
    EXPECT_EQ(row.met(), c.met);
    EXPECT_THAT(table_of({row}), HasSubstr(c.met ? "| met" : "| MISSED"));
    EXPECT_THAT(plot_of({row}), HasSubstr(c.met ? R"(class="ours")" : R"(class="missed")"));
  }
}

TEST(BenchReport, ShowsEveryFigure) {
  const Row row{.what = "`a` & b",
                .unit = "ops",
                .trimus = 12345.6,
                .peer = {"peer", 50},
                .reach = Reach::at_least_times,
                .bound = 1.25,
                .others = {{"other", 1.234}}};
  EXPECT_THAT(table_of({row}),
              ContainsRegex(R"(12,346 ops . peer: 50.0 ops \(other: 1.23 ops\) . 247x +. at least 1.25x)"));
  EXPECT_THAT(plot_of({row}),
              testing::AllOf(HasSubstr(">a &#38; b<"), HasSubstr("1.23 ops"), Not(HasSubstr("`"))));
}

}  // namespace
}  // namespace trimus::bench
