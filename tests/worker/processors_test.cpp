#include "worker/daemon/processors.h"

#include <gtest/gtest.h>

namespace trimus::worker {
namespace {

TEST(Processors, NoTwoRunsArePinnedToTheSame) {
  cpu_set_t all{};
  for (const std::size_t processor : {1U, 2U, 5U, 700U}) CPU_SET(processor, &all);
  Processors processors(all);
  EXPECT_EQ(processors.take(3.5), nullptr);

  Processors::Hold three = processors.take(2.5);
  ASSERT_NE(three, nullptr);
  EXPECT_EQ(CPU_COUNT(three.get()), 3);
  EXPECT_EQ(processors.take(2), nullptr);
  const Processors::Hold last = processors.take(0.1);
  ASSERT_NE(last, nullptr);
  cpu_set_t both{};
  CPU_XOR(&both, three.get(), last.get());
  EXPECT_TRUE(CPU_EQUAL(&both, &all));

  three.reset();
  EXPECT_NE(processors.take(3), nullptr);
}

}  // namespace
}  // namespace trimus::worker
