#pragma once

#include <optional>

#include "tests/console/console_world.h"
#include "tests/console/demo.h"
#include "tests/support/expectations.h"
#include "tests/support/machine.h"

namespace trimus::test {

// A case fails if any of its pages had a problem that the case did not take.
class ConsoleTest : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_UNLESS(Browser::is_installed(), "needs Chromium and Playwright: run install/dependencies.sh test");
    world_ = std::make_unique<ConsoleWorld>();
  }

  void TearDown() override {
    if (!world_) return;
    for (const Page& page : world_->browser().pages())
      EXPECT_THAT(page.take_problems(), testing::IsEmpty()) << page.url();
  }

  ConsoleWorld& world() { return *world_; }
  Instance& instance() { return world_->instance(); }

  // The browser logs each refused request as an error.
  static void expect_only_refusals(const Page& page, const std::string& statuses) {
    EXPECT_THAT(page.take_problems(), testing::Each(testing::ContainsRegex("status of (" + statuses + ")")));
  }

 private:
  std::unique_ptr<ConsoleWorld> world_;
};

}  // namespace trimus::test
