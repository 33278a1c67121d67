// What users stored with each release, opened by this build. check.py says what must hold.
#include <gmock/gmock.h>

#include <algorithm>

#include "shared/os/files.h"
#include "tests/support/agent_clis.h"
#include "tests/support/background_process.h"
#include "tests/support/expectations.h"
#include "tests/support/stepped_clock.h"

namespace trimus::test {
namespace {

// The names of the folders that record.py has written.
std::vector<std::string> releases() {
  std::vector<std::string> versions;
  for (const fs::directory_entry& entry : fs::directory_iterator(source_file("tests/released"))) {
    if (fs::exists(entry.path() / "facts.json.xz")) versions.push_back(entry.path().filename());
  }
  std::ranges::sort(versions);
  return versions;
}

class Released : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    SKIP_UNLESS_ROOT();
    SKIP_UNLESS_AGENT_CLIS();
    SKIP_UNLESS(SteppedClock::is_available(), "needs libfaketime: run install/dependencies.sh test");
  }

  static void expect_to_open(const std::string& kind) {
    const fs::path folder = source_file("tests/released");
    const fs::path build = product_program("trimus").parent_path().parent_path();
    const Command check{
        .argv = {"/usr/bin/python3", "-B", folder / "check.py", build, folder / GetParam(), kind},
        .environment = bare_environment()};
    const CommandResult result = run_command(check, Clock::now() + 4 * kPatience);
    EXPECT_EQ(result.status, 0) << result.err;
    EXPECT_EQ(result.out, "it opens whole\n");
  }
};

TEST_P(Released, SqliteStoreOpensWholeAndServesItsWorker) { expect_to_open("sqlite"); }
TEST_P(Released, PostgresDumpOpensWholeAndServesItsWorker) { expect_to_open("postgres"); }
TEST_P(Released, BackupIsRestoredWholeAndServesItsWorker) { expect_to_open("backup"); }

INSTANTIATE_TEST_SUITE_P(, Released, testing::ValuesIn(releases()), [](const auto& release) {
  std::string name = release.param;
  std::ranges::replace(name, '.', '_');
  return name;
});

}  // namespace
}  // namespace trimus::test
