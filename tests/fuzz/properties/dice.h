#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <iterator>
#include <random>
#include <string>
#include <string_view>

namespace trimus::test {

// The choices of one trial. They are the same in every run, unless `--gtest_random_seed=N` asks for others.
// While it lives, each failure names the trial.
class Dice {
 public:
  explicit Dice(int trial)
      : engine_(static_cast<std::uint64_t>(GTEST_FLAG_GET(random_seed)) << 32U |
                static_cast<unsigned>(trial)),
        trace_(__FILE__, __LINE__, "trial " + std::to_string(trial)) {}

  // Not a distribution, whose results differ between standard libraries.
  std::size_t below(std::size_t end) { return engine_() % end; }
  int from(int least, int most) {
    return least + static_cast<int>(below(static_cast<std::size_t>(most - least) + 1));
  }
  bool one_in(std::size_t count) { return below(count) == 0; }

  template <class Item>
  Item pick(std::initializer_list<Item> items) {
    return among(items);
  }
  template <class Items>
  auto& among(Items& items) {
    return *std::next(items.begin(), static_cast<std::ptrdiff_t>(below(items.size())));
  }

 private:
  std::mt19937_64 engine_;
  testing::ScopedTrace trace_;
};

}  // namespace trimus::test
