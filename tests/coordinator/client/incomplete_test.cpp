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

TEST_F(Incomplete, APatchWithoutAFileIsDeliveredAndFails) {
  const auto names_it =
      AllOf(testing::ContainsRegex("incomplete patch: [^\n]*withheld.txt"), Not(HasSubstr("changed")));
  const CommandResult first =
      run("echo x >>edited; echo $TOKEN >>withheld.txt; echo More? >/outbox/question");
  const std::string id = newest();
  EXPECT_EQ(first.status, 125);
  EXPECT_THAT(first.err, names_it);

  const CommandResult patch = trimus({"patch", id});
  EXPECT_EQ(patch.status, 1);
  EXPECT_THAT(patch.out, HasSubstr("+++ b/edited"));
  EXPECT_THAT(patch.err, names_it);
  EXPECT_EQ(trimus({"wait", id, "--out", path("out")}).status, 125);
  EXPECT_EQ(read_file(path("out") / "changes.patch"), patch.out);
  EXPECT_EQ(trimus({"wait", id}).status, 0);
  EXPECT_EQ(trimus({"logs", id}).status, 0);

  const CommandResult reply = trimus({"reply", id, "--prompt", "yes"});
  EXPECT_EQ(reply.status, 125);
  EXPECT_THAT(reply.err, names_it);

  run("echo $TOKEN >withheld.txt");
  const CommandResult empty = trimus({"patch", newest()});
  EXPECT_EQ(empty.status, 1);
  EXPECT_THAT(empty.err, names_it);
}

TEST_F(Incomplete, ArtifactsWithoutAFileFailWhateverFetchesThem) {
  const auto names_it = testing::ContainsRegex("incomplete artifacts: [^\n]*withheld.txt");
  const std::string script = "mkdir /outbox/files; cd /outbox/files; echo $TOKEN >withheld.txt; ";
  const CommandResult fetched = run(script + "echo x >kept", {"--out", path("out")});
  EXPECT_EQ(fetched.status, 125);
  EXPECT_THAT(fetched.err, names_it);
  EXPECT_EQ(read_file(path("out") / "kept"), "x\n");

  const CommandResult listed = trimus({"artifacts", newest()});
  EXPECT_EQ(listed.status, 1);
  EXPECT_THAT(listed.out, HasSubstr("kept"));
  EXPECT_THAT(listed.err, names_it);
  EXPECT_EQ(trimus({"artifacts", newest(), "--out", path("again")}).status, 1);
  EXPECT_EQ(read_file(path("again") / "kept"), "x\n");

  const CommandResult unfetched = run(script);
  EXPECT_EQ(unfetched.status, 0);
  EXPECT_THAT(unfetched.err, names_it);
  const CommandResult none = trimus({"artifacts", newest()});
  EXPECT_EQ(none.status, 1);
  EXPECT_THAT(none.err, names_it);
}

}  // namespace
}  // namespace trimus::test
