#include "worker/isolation/init/host_memory.h"

#include <gtest/gtest.h>

namespace trimus::worker::init {
namespace {

constexpr HostMemory kAtStart{.total = 1000, .available = 850, .anonymous = 100};

TEST(HostMemory, ARunAnswersForNewMemoryThatNoProcessOwnsOnceTheHostIsShort) {
  EXPECT_EQ((HostMemory{.total = 1000, .available = 50, .anonymous = 100}).charged_since(kAtStart), 800U);
  EXPECT_EQ((HostMemory{.total = 1000, .available = 200, .anonymous = 100}).charged_since(kAtStart), 0U);
}

TEST(HostMemory, ARunDoesNotAnswerForOtherProcessesOrForWhatCameBeforeIt) {
  EXPECT_EQ((HostMemory{.total = 1000, .available = 50, .anonymous = 900}).charged_since(kAtStart), 0U);
  EXPECT_EQ((HostMemory{.total = 1000, .available = 50, .anonymous = 800}).charged_since(kAtStart), 0U);
  const HostMemory long_short{.total = 1000, .available = 50, .anonymous = 100};
  EXPECT_EQ(long_short.charged_since(long_short), 0U);
}

}  // namespace
}  // namespace trimus::worker::init
