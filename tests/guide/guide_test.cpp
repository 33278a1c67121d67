// The README and each chapter of the guide, followed as they are written. page.py says how a page is read.
#include <gmock/gmock.h>

#include <algorithm>

#include "shared/os/files.h"
#include "tests/support/agent_clis.h"
#include "tests/support/background_process.h"
#include "tests/support/expectations.h"

namespace trimus::test {
namespace {

std::vector<std::string> chapters() {
  std::vector<std::string> pages;
  for (const fs::directory_entry& entry : fs::directory_iterator(source_file("docs/guide"))) {
    if (entry.path().filename() != "README.md") pages.push_back(entry.path());
  }
  std::ranges::sort(pages);
  return pages;
}

class Guide : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_UNLESS_ROOT();
    SKIP_UNLESS_AGENT_CLIS();
  }

  static CommandResult follow(const std::vector<std::string>& pages) {
    Command reader{
        .argv = {"unshare", "--net", "--pid", "--mount-proc", "--kill-child", "/usr/bin/python3", "-B",
                 source_file("tests/guide/follow.py"), product_program("trimus").parent_path()},
        .environment = bare_environment()};
    reader.argv.insert(reader.argv.end(), pages.begin(), pages.end());
    return run_command(reader, Clock::now() + 4 * kPatience);
  }

  static void expect_to_work(const std::vector<std::string>& pages) {
    const CommandResult result = follow(pages);
    EXPECT_EQ(result.status, 0) << result.out << result.err;
  }
};

TEST_F(Guide, APageThatIsWrongFails) {
  const TemporaryDirectory directory;
  const std::string page = directory.path() / "wrong.md";
  replace_file(page,
               "```sh\nfalse | cat\necho one\n```\n"
               "```sh\necho one; echo two\n```\n```text\ntwo\none\n```\n"
               "```sh\ntrue  # exits with 3\n```\n");
  const CommandResult result = follow({page});
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(result.err,
            "wrong.md:1: commands failed with ['1'], and the page says []\n"
            "wrong.md:5: it did not print: one\n"
            "wrong.md:12: commands failed with [], and the page says ['3']\n");

  replace_file(page, "<!-- not run: it is slow -->\n```sh\ntrue\n```\n");
  EXPECT_THAT(follow({page}).err, testing::HasSubstr("as not run, but follow.py lists []"));
  replace_file(page, "```bash\ntrue\n```\n");
  EXPECT_THAT(follow({page}).err, testing::HasSubstr("nothing would check this block"));
}

TEST_F(Guide, TheReadmeDoesWhatItSays) { expect_to_work({source_file("README.md")}); }

// No chapter may trip over what an earlier one left behind.
TEST_F(Guide, TheChaptersWorkOneAfterAnother) { expect_to_work(chapters()); }

class GuideChapter : public Guide, public testing::WithParamInterface<std::string> {};

TEST_P(GuideChapter, WorksByItself) { expect_to_work({GetParam()}); }

INSTANTIATE_TEST_SUITE_P(, GuideChapter, testing::ValuesIn(chapters()), [](const auto& page) {
  std::string name = fs::path(page.param).stem();
  std::ranges::replace(name, '-', '_');
  return name;
});

}  // namespace
}  // namespace trimus::test
