#include <gmock/gmock.h>

#include "shared/os/files.h"
#include "tests/openapi/python.h"
#include "tests/support/expectations.h"

namespace trimus::test {
namespace {

CommandResult check_pages(const fs::path& pages) {
  const Command command{
      .argv = {source_file("build/schemathesis/bin/python"), "-B", source_file("tests/reference/generate.py"),
               "--check", "--programs", product_program("trimus").parent_path(), "--output", pages},
      .environment = bare_environment()};
  return run_command(command, Clock::now() + kPatience);
}

TEST(Reference, IsUpToDate) {
  SKIP_UNLESS_SCHEMATHESIS();
  const CommandResult result = check_pages(source_file("docs/reference"));
  EXPECT_EQ(result.status, 0) << result.out << result.err
                              << "Run: build/schemathesis/bin/python tests/reference/generate.py";
}

TEST(Reference, AChangedOrMissingPageIsNamed) {
  SKIP_UNLESS_SCHEMATHESIS();
  const TemporaryDirectory copy;
  fs::copy(source_file("docs/reference"), copy.path(), fs::copy_options::recursive);
  const fs::path changed = copy.path() / "worker-settings.md";
  replace_file(changed, read_file(changed) + "| `gone` | | | |\n");
  fs::remove(copy.path() / "man/trimus.1");
  const CommandResult result = check_pages(copy.path());
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(result.out, "man/trimus.1\nworker-settings.md\n");
}

}  // namespace
}  // namespace trimus::test
