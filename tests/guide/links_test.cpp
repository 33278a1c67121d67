#include <gmock/gmock.h>

#include "shared/os/files.h"
#include "tests/support/background_process.h"
#include "tests/support/expectations.h"
#include "tests/support/machine.h"

namespace trimus::test {
namespace {

CommandResult check_links(const std::vector<std::string>& pages) {
  Command check{.argv = {"/usr/bin/python3", "-B", source_file("tests/guide/links.py")},
                .environment = bare_environment()};
  check.argv.insert(check.argv.end(), pages.begin(), pages.end());
  return run_command(check, Clock::now() + kPatience);
}

TEST(Links, AMissingFileOrHeadingIsNamed) {
  const TemporaryDirectory directory;
  const std::string page = directory.path() / "page.md";
  replace_file(page,
               "# The `run` command's flags\n```sh\n# A comment\n```\n"
               "[a](page.md#the-run-commands-flags) [b](https://example.com) [c](gone.md) [d](#a-comment)\n");
  const CommandResult result = check_links({page});
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(result.err, page + ": gone.md: no such file\n" + page + ": #a-comment: no such heading\n");
}

TEST(Links, EveryLinkOfTheDocsResolves) {
  std::vector<std::string> pages{source_file("README.md")};
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(source_file("docs"))) {
    if (entry.path().extension() == ".md") pages.push_back(entry.path());
  }
  const CommandResult result = check_links(pages);
  EXPECT_EQ(result.status, 0) << result.err;
}

}  // namespace
}  // namespace trimus::test
