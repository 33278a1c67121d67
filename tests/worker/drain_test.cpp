#include "worker/daemon/drain.h"

#include <gtest/gtest.h>

namespace trimus::worker {
namespace {

using namespace std::chrono_literals;

constexpr Deadline kStart{1h};

TEST(Drain, WaitsForRunsHoweverLongAndIsOverAtOnceWithNothingLeft) {
  Drain drain;
  EXPECT_FALSE(drain.is_over({.executing = 1}, kStart));
  EXPECT_FALSE(drain.is_over({.executing = 1}, kStart + 100h));
  EXPECT_EQ(drain.next_look(), Deadline::max());
  EXPECT_TRUE(drain.is_over({}, kStart + 100h));
}

TEST(Drain, WaitsForDeliveryOnlyWhileTheCoordinatorAnswers) {
  Drain drain;
  EXPECT_FALSE(drain.is_over({.unreported = 1, .link_is_up = true}, kStart));
  EXPECT_FALSE(drain.is_over({.unreported = 1, .link_is_up = true}, kStart + 1h));
  const Deadline last = kStart + 1h + Drain::kLastDelivery;
  EXPECT_EQ(drain.next_look(), last);
  EXPECT_FALSE(drain.is_over({.unreported = 1}, last - 1ms));
  EXPECT_TRUE(drain.is_over({.unreported = 1}, last));
}

TEST(Drain, CountsFromTheEndOfTheLastRun) {
  Drain drain;
  EXPECT_FALSE(drain.is_over({.unreported = 1, .claiming = true}, kStart));
  EXPECT_FALSE(drain.is_over({.executing = 1}, kStart + 1s));
  EXPECT_FALSE(drain.is_over({.unreported = 1}, kStart + 1h));
  EXPECT_TRUE(drain.is_over({.unreported = 1}, kStart + 1h + Drain::kLastDelivery));
}

TEST(Drain, InAHurryGivesUpEvenOnACoordinatorThatAnswers) {
  Drain drain;
  drain.hurry();
  EXPECT_FALSE(drain.is_over({.unreported = 1, .link_is_up = true}, kStart));
  EXPECT_TRUE(drain.is_over({.unreported = 1, .link_is_up = true}, kStart + Drain::kLastDelivery));
}

TEST(Drain, WaitsOnlyAMomentToAnnounceItself) {
  Drain drain;
  EXPECT_FALSE(drain.is_over({.claiming = true, .link_is_up = true}, kStart));
  EXPECT_TRUE(drain.is_over({.claiming = true, .link_is_up = true}, kStart + Drain::kLastWord));
}

}  // namespace
}  // namespace trimus::worker
