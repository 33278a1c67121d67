#include "coordinator/http/server/caller_shares.h"

#include <gtest/gtest.h>

namespace trimus::http {
namespace {

TEST(CallerShares, BoundEachCallerAndAllTogetherButLeaveEveryoneAFloor) {
  CallerShares shares(40, 100, 5);
  const auto take = [&](const char* caller, std::size_t amount) {
    return shares.take(caller, amount, Clock::now());
  };
  auto first = take("a", 1000);
  ASSERT_TRUE(first) << "a caller who holds nothing gets its turn, however much it needs";
  EXPECT_FALSE(take("a", 1));
  const auto second = take("b", 30);
  ASSERT_TRUE(second);
  EXPECT_FALSE(take("b", 11)) << "over its share";
  const auto third = take("c", 20);
  ASSERT_TRUE(third);
  EXPECT_FALSE(take("d", 6)) << "over the total";
  EXPECT_TRUE(take("d", 5));
  first.reset();
  EXPECT_TRUE(take("d", 40));
}

}  // namespace
}  // namespace trimus::http
