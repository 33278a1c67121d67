#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <string_view>

// Skips the test, and says why, on a machine that lacks something. `run.sh --no-skips` counts it as a
// failure.
#define SKIP_UNLESS(condition, why) \
  if (!(condition)) GTEST_SKIP() << (why)

#define SKIP_UNLESS_ROOT() SKIP_UNLESS(::geteuid() == 0, "needs root")

namespace trimus::test {

// `trimus`, `trimus-coordinator` or `trimus-worker`, from the build that this test belongs to.
std::filesystem::path product_program(std::string_view name);

// Whether this build has a sanitizer.
bool is_sanitized();

// A file in the checkout.
std::filesystem::path source_file(std::string_view relative_path);

}  // namespace trimus::test
