#include "tests/e2e/git/git_fixture.h"

namespace trimus::test {
namespace {

constexpr const char* kCommitOnce = "echo new >a.txt; git commit -qam new";

class Push : public GitTest {
 protected:
  Push() { add_worker(); }

  Arguments to(const std::string& branch) const { return login_ + Arguments{"--push", branch}; }
  std::string refs() const { return on_server("git for-each-ref"); }

  void expect_refusal(const std::string& script, const Arguments& flags, const std::string& reason) const {
    const std::string before = refs();
    const Json task = run(script, flags);
    EXPECT_EQ(task["failure"]["reason"], "push_failed") << reason;
    EXPECT_THAT(task["failure"].dump(), HasSubstr(reason));
    EXPECT_THAT(patch_of(task), HasSubstr("+new"));
    EXPECT_EQ(refs(), before) << reason;
  }

  const Arguments login_ = lock("app", {"--allow-push"});
};

TEST_P(GitEverywhere, PushSendsTheCommitsAloneAndAReplyAddsToThem) {
  const Arguments login = lock("app", {"--allow-push"});
  instance_.must({"egress", "allow", "other.example"});
  const Json task =
      run(R"sh(echo $TRIMUS_TURN >turn; git add turn; git commit -qm "turn $TRIMUS_TURN"; echo loose >a.txt
      git tag -f -a -m mine mine >&2; git config push.followTags true
      git config url.http://other.example/.insteadOf http://allowed.example/
      printf '#!/bin/sh\nexit 1\n' >.git/hooks/pre-push; chmod +x .git/hooks/pre-push
      git rev-parse HEAD)sh",
          git() + login + rig_.flags +
              Arguments{"--push", "fix/it", "--depth", "1", "--set", "interactive=true"});
  ASSERT_EQ(task["state"], "succeeded") << task["failure"];
  const std::string pushed = on_server("git rev-parse fix/it");
  EXPECT_EQ(logs_of(task).out, pushed + "\n");
  EXPECT_EQ(task["result"]["pushed_commit"], pushed);

  const CommandResult reply = instance_.trimus({"reply", task["id"], "--prompt", "go on"});
  EXPECT_EQ(on_server("git fsck; git log --format=%s trunk..fix/it; git tag; git show fix/it:a.txt"),
            "turn 2\nturn 1\nv1\n3")
      << reply.err;
  EXPECT_THAT(internet_.seen(), Not(Contains(HasSubstr("other.example"))));
}

TEST_F(Push, NeverGoesToTheDefaultBranchByForceOrThroughARedirect) {
  on_server("git symbolic-ref refs/heads/alias refs/heads/trunk");
  expect_refusal(kCommitOnce, git() + to("trunk"), "default branch");
  expect_refusal(kCommitOnce, git() + to("alias"), "another name");
  expect_refusal(kCommitOnce, git() + to("topic") + Arguments{"--ref", "v1"}, "rejected");
  expect_refusal(kCommitOnce, git("moved/allowed.example/app") + to("fix"), "302");
  EXPECT_EQ(run(kCommitOnce, git() + to("topic") + Arguments{"--ref", "topic"})["state"], "succeeded");
  EXPECT_EQ(on_server("git show topic:a.txt"), "new");

  on_server("git symbolic-ref HEAD refs/heads/unborn");
  expect_refusal(kCommitOnce, git() + to("unborn") + Arguments{"--ref", "v1"}, "no default branch");
}

TEST_F(Push, GivesTheServersReason) {
  on_server(
      R"(printf '#!/bin/sh\necho sign your commits; exit 1\n' >hooks/pre-receive; chmod +x hooks/pre-receive)");
  expect_refusal(kCommitOnce, git() + to("fix"), "sign your commits");
}

TEST_F(Push, OneThatHasBegunIsFinishedAndRecordedDespiteACancel) {
  on_server(
      R"(printf '#!/bin/sh\n: >begun\nfor n in $(seq 300); do [ -e go ] || sleep 0.1; done\n' >hooks/post-receive
               chmod +x hooks/post-receive)");
  const std::string id = instance_.submit_script(kCommitOnce, git() + to("fix"));
  ASSERT_TRUE(eventually([&] { return fs::exists(internet_.files() / "app.git/begun"); }));
  instance_.must({"cancel", id});
  ASSERT_TRUE(eventually(
      [&] { return instance_.trimus({"logs", id}).err.find("waiting for the push") != std::string::npos; }));
  on_server(": >go");
  EXPECT_EQ(instance_.await_end(id)["result"]["pushed_commit"], on_server("git rev-parse fix"));
}

TEST_F(Push, SendsNothingAfterAFailureOrWithoutACommitOrWhenCommitsAreLost) {
  const std::string before = refs();
  EXPECT_EQ(run(std::string(kCommitOnce) + "; false", git() + to("fix"))["state"], "failed");
  const Json task = run("echo new >a.txt", git() + to("fix"));
  EXPECT_EQ(task["state"], "succeeded");
  EXPECT_THAT(logs_of(task).err, HasSubstr("nothing is pushed"));
  EXPECT_EQ(refs(), before);
  expect_refusal("echo new >a.txt; git commit -qa --amend -m other", git() + to("fix"), "nothing is pushed");
}

TEST_F(Push, WaitsWhileTheRunAsksAndSendsNothingAfterABadResult) {
  const std::string before = refs();
  const Arguments flags = git() + to("fix") + Arguments{"--check", "test ! -s $TRIMUS_OUTBOX/question"};
  EXPECT_EQ(run(std::string(kCommitOnce) + "; echo Why >$TRIMUS_OUTBOX/question", flags)["state"],
            "succeeded");
  EXPECT_EQ(run(std::string(kCommitOnce) + "; echo { >$TRIMUS_OUTBOX/data.json", flags)["failure"]["reason"],
            "bad_result");
  EXPECT_EQ(refs(), before);
}

TEST_F(Push, SendsNoCommitThatHoldsASecretEvenIfALaterOneRemovesIt) {
  instance_.must({"secret", "set", "API_KEY"}, "key-0123456789abcdef");
  const Arguments flags = git() + to("fix") + Arguments{"--secret", "API_KEY"};
  for (const std::string leak : {"echo $API_KEY >key; git add key; git commit -qm key; git rm -q key; ",
                                 "git commit -q --allow-empty -m $API_KEY; ",
                                 "git -c i18n.commitEncoding=$API_KEY commit -q --allow-empty -m header; "}) {
    expect_refusal(leak + kCommitOnce, flags, "nothing is pushed");
  }
  EXPECT_EQ(run(kCommitOnce, flags)["state"], "succeeded");
}

TEST_F(Push, SendsNoCommitWithASecretInTheNameOfAnEmptyTree) {
  instance_.must({"secret", "set", "API_KEY"}, "key-0123456789abcdef");
  const Arguments flags = git() + to("fix") + Arguments{"--secret", "API_KEY"};
  // The index has no place for such a tree, so the next commit takes it out again.
  const auto with_empty_tree = [](const std::string& name) {
    return R"sh(holding() { printf '040000 tree %s\t%s\n' $1 $2; }
      inner=$(holding $(git mktree </dev/null) )sh" +
           name + R"sh( | git mktree)
      top=$({ git ls-tree HEAD; holding $inner outer; } | git mktree)
      git reset -q --soft $(git commit-tree -p HEAD -m empty $top); )sh" +
           kCommitOnce;
  };
  expect_refusal(with_empty_tree("$API_KEY"), flags, "an empty directory");
  EXPECT_EQ(run(with_empty_tree("plain"), flags)["state"], "succeeded");
}

TEST_F(Push, SendsNoCommitThatTheRunHidFromInspection) {
  expect_refusal(R"(git checkout -qb side; echo hidden >b; git add b; git commit -qm hidden; git rm -q b
                    git commit -qm shown; git rev-parse HEAD >>.git/shallow; git checkout -q trunk
                    echo new >a.txt; git commit -qam new; git merge -q --allow-unrelated-histories -s ours side)",
                 git() + to("fix"), "cannot push");
}

}  // namespace
}  // namespace trimus::test
