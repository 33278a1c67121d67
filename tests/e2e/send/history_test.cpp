// `--history` brings the current branch's commits, and nothing else of the repository.
#include "shared/text/encoding.h"
#include "shared/text/units.h"
#include "tests/e2e/send/sender.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr const char* kThreeCommits =
    "git init -q -b trunk app; cd app; head -c 1M /dev/urandom >big; echo 1 >a; commit one; git tag -am v1 "
    "v1; "
    "echo 2 >>a; commit two; git tag light; echo 3 >>a; commit three; ";
constexpr const char* kSubjects = "git fsck --no-dangling 2>&1; git log --format=%s | xargs; git tag | xargs";

TEST_F(Sending, HistoryBringsTheBranchWithItsTagsAndUncommittedChanges) {
  const Project project(
      std::string(kThreeCommits) +
      "git checkout -qb other; echo private >p; commit; git tag -am x elsewhere; git checkout -q trunk; "
      "echo stashed >a; git stash -q; git remote add origin https://u:password@git.example/a; echo 4 >>a");
  const std::string same = "git log --format=%H; git describe; git blame -s HEAD -- a; git status -sb";
  EXPECT_EQ(send(project.path() / "app", same, {"--history", "all"}).out, project.sh("cd app; " + same));
  const Sent rest =
      send(project.path() / "app",
           "git for-each-ref --format='%(refname)'; git remote; "
           "git cat-file --batch-all-objects --batch | grep -acE 'private|stashed|elsewhere'; true",
           {"--history", "all"});
  EXPECT_EQ(rest.out, "refs/heads/trunk\nrefs/tags/light\nrefs/tags/v1\n0\n");
  EXPECT_EQ(rest.new_bytes, 0U);
  EXPECT_EQ(send(project.path() / "app", kSubjects, {"--history", "2"}).out, "three two\nlight\n");
}

TEST_F(Sending, ANewCommitCostsLittleAndAnAmendedOneIsLeftBehind) {
  const Project project(kThreeCommits);
  const fs::path app = project.path() / "app";
  const Arguments all{"--history", "all"};
  const Arguments two{"--history", "2"};
  const Sent first = send(app, "true", all);
  send(app, "true", two);
  project.sh("cd app; echo 4 >>a; commit four; git tag -am v2 v2");
  const Sent next = send(app, kSubjects, all);
  EXPECT_EQ(next.out, "four three two one\nlight v1 v2\n");
  EXPECT_EQ(next.history.at(0), first.history.at(0));
  EXPECT_LT(next.new_bytes, 4 * kKiB);
  const Sent shallow = send(app, kSubjects, two);
  EXPECT_EQ(shallow.out, "four three\nv2\n");
  EXPECT_LT(shallow.new_bytes, 4 * kKiB);

  project.sh("cd app; git checkout -q --detach HEAD^");
  EXPECT_EQ(send(app, "git branch --show-current; git log -1 --format=%s", all).out, "three\n");
  project.sh("cd app; git commit -q --amend -m amended");
  const Sent amended = send(app, kSubjects, all);
  EXPECT_EQ(amended.out, "amended two one\nlight v1\n");
  EXPECT_EQ(amended.history.size(), 1U);
}

TEST_F(Sending, HistoryComesFromMergesAndFromShallowPartialAndEmptyRepositories) {
  const Project project(std::string(kThreeCommits) + R"(git checkout -qb side v1; touch s; commit side
      git checkout -q trunk; git merge -q side -m merge; git config uploadpack.allowFilter true; cd ..
      git clone -q --depth 2 file://$PWD/app shallow; git clone -q --filter=blob:none file://$PWD/app partial
      git init -q empty; git init -q --object-format=sha256 long; cd long; touch a; commit long)");
  const auto subjects = [&](const char* directory, const char* depth) {
    return send(project.path() / directory, "git fsck --no-dangling 2>&1; git log --format=%s | sort | xargs",
                {"--history", depth})
        .out;
  };
  EXPECT_EQ(subjects("app", "2"), "merge side three\n");
  EXPECT_EQ(subjects("shallow", "all"), "merge side three\n");
  EXPECT_EQ(subjects("partial", "1"), "merge\n");
  EXPECT_EQ(subjects("long", "all"), "long\n");
  EXPECT_THAT(refusal(project.path() / "partial", {"--history", "all"}), HasSubstr("partial clone"));
  EXPECT_THAT(send(project.path() / "empty", "true", {"--history", "all"}).err, HasSubstr("no commit yet"));
}

TEST_F(Sending, HistoryIsRefusedWhereItWouldLeak) {
  const std::string token = "trimus_token_" + to_hex(random_bytes(32));
  const Project project(std::string(kThreeCommits) + "mkdir sub ../plain; echo " + token +
                        " | gzip >'old profile'; commit; rm old*; commit");
  const fs::path app = project.path() / "app";
  EXPECT_THAT(refusal(app / "sub", {"--history", "1"}), HasSubstr("is a subdirectory"));
  EXPECT_THAT(refusal(project.path() / "plain", {"--history", "1"}), HasSubstr("not in a git repository"));
  EXPECT_THAT(refusal(app, {"--history", "2"}),
              AllOf(HasSubstr("\"old profile\" holds a Trimus token"), testing::Not(HasSubstr(token))));
  EXPECT_EQ(uploaded_bytes(), 0U);

  project.sh("echo \"workspace = { path = 'app', history = 1 }\" >task.toml");
  EXPECT_EQ(instance.run_script("git rev-parse HEAD", {"-f", project.path() / "task.toml"}).out,
            project.sh("git -C app rev-parse HEAD"));
  project.sh("cd app; touch b; commit " + token);
  EXPECT_THAT(refusal(app, {"--history", "1"}), HasSubstr("--history: the commit "));
}

}  // namespace
}  // namespace trimus::test
