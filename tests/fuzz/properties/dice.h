#pragma once

#include <gtest/gtest.h>

#include <string>

#include "tests/support/seeded_dice.h"

namespace trimus::test {

// The choices of one trial. They are the same in every run, unless `--gtest_random_seed=N` asks for others.
// While it lives, each failure names the trial.
class Dice : public SeededDice {
 public:
  explicit Dice(int trial)
      : SeededDice(static_cast<std::uint64_t>(GTEST_FLAG_GET(random_seed)) << 32U |
                   static_cast<unsigned>(trial)),
        trace_(__FILE__, __LINE__, "trial " + std::to_string(trial)) {}

 private:
  testing::ScopedTrace trace_;
};

}  // namespace trimus::test
