// What each command does when a task's log, patch or artifacts lack something.
#include "tests/support/expectations.h"
#include "tests/support/instance.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Incomplete : public testing::Test {
 protected:
  Incomplete() {
    instance_.add_worker({.config = "max_log_size = '64k'"});
    instance_.must({"secret", "set", "TOKEN"}, "dummy-0123456789abcdef");
    fs::create_directory(path("tree"));
  }

  CommandResult trimus(const Arguments& arguments) const { return instance_.trimus(arguments); }
  CommandResult run(const std::string& script, const Arguments& flags = {}) const {
    return instance_.run_script(script, Arguments{"--secret", "TOKEN", "--workspace", path("tree")} + flags);
  }
  std::string newest() const { return instance_.json({"list", "--limit", "1"}).at(0).at("id"); }
  fs::path path(const char* name) const { return instance_.directory() / name; }

 private:
  Instance instance_;
};

TEST_F(Incomplete, ALogWithAHoleFailsRunAndLogsButNotWhatDeliversOtherParts) {
  const std::string script = "echo START; seq 100000; echo END; echo x >edited";
  const CommandResult cut = run(script);
  const std::string id = newest();
  EXPECT_EQ(cut.status, 125);
  EXPECT_THAT(cut.out, AllOf(testing::StartsWith("START\n"), testing::EndsWith("END\n")));
  EXPECT_THAT(cut.err, HasSubstr("trimus: incomplete log: "));

  const CommandResult log = trimus({"logs", id});
  EXPECT_EQ(log.status, 1);
  EXPECT_EQ(log.out, cut.out);
  EXPECT_THAT(log.err, HasSubstr("trimus: incomplete log: "));
  EXPECT_EQ(trimus({"logs", "-f", id}).status, 1);
  EXPECT_EQ(trimus({"logs", "--json", id}).status, 1);
  EXPECT_THAT(trimus({"show", id}).out, testing::ContainsRegex("\nincomplete +log: "));
  EXPECT_EQ(trimus({"patch", id}).status, 0);
  const CommandResult wait = trimus({"wait", id, "--out", path("out")});
  EXPECT_EQ(wait.status, 0);
  EXPECT_THAT(wait.err, HasSubstr("trimus: incomplete log: "));

  EXPECT_EQ(run(script + "; exit 3", {"--max-attempts", "2"}).status, 3) << "the task's own code comes first";
  EXPECT_EQ(trimus({"logs", newest(), "--attempt", "1"}).status, 1);
}

}  // namespace
}  // namespace trimus::test
