// `trimus apply --branch`.
#include "tests/e2e/apply/laptop.h"

namespace trimus::test {
namespace {

using testing::HasSubstr;

class ApplyBranch : public Laptop {
 protected:
  static constexpr const char* kCommits =
      "echo one >>a; git add -A; git commit -qm First -m Body --author 'Ann <ann@example.com>'; "
      "mkdir -p d; git mv b d/b; git commit -qm Second; git rev-parse HEAD; ";

  std::string state() const {
    return sh("snapshot; cat .git/HEAD; sha256sum .git/index; git rev-parse main");
  }
  std::string printed_by(const std::string& id) const { return sh("trimus logs " + id); }
};

TEST_F(ApplyBranch, ReplaysTheCommitsOnTheOneThatWasSentAndTouchesNothingElse) {
  sh("git init -q; mkdir app; echo top >top; cd app; echo a >a; echo b >b; echo c >c; commit Base; "
     "echo dirty | tee -a a c");
  const std::string id = task(std::string(kCommits) + "echo left >left", "--workspace app");
  sh("git commit -q --allow-empty -m Later; for hook in reference-transaction post-index-change post-commit; "
     "do "
     "printf '#!/bin/sh\\ntouch $HOME/hook-ran' >.git/hooks/$hook; chmod +x .git/hooks/$hook; done");
  const std::string before = state();
  const std::string objects = sh("find .git | sort");
  EXPECT_THAT(apply(id + " --branch fix --dry-run"), Ends(0, HasSubstr("  Second\n")));
  EXPECT_EQ(sh("find .git | sort"), objects);

  EXPECT_THAT(apply(id + " --branch fix"), Says(0, "made the branch fix"));
  EXPECT_EQ(state(), before);
  EXPECT_FALSE(fs::exists(instance_.directory() / "hook-ran"));
  const std::string task = id.substr(0, 8);
  EXPECT_EQ(sh("git log --format=%s --name-status fix | grep ."),
            "Changes that task " + task + " left uncommitted\nA\tapp/left\nSecond\nR100\tapp/b\tapp/d/b\n" +
                "First\nM\tapp/a\nChanges that were uncommitted when task " + task + " was sent\nM\tapp/a\n" +
                "Base\nA\tapp/a\nA\tapp/b\nA\tapp/c\nA\ttop\n");
  EXPECT_EQ(sh("git log -1 --format='%an %b' fix~2; git show fix:app/a; git fsck --strict --no-dangling"),
            "Ann Body\n\na\ndirty\none\n");

  const std::string refs = sh("git show-ref");
  EXPECT_THAT(apply(id + " --branch fix"), Says(1, "exists already"));
  EXPECT_THAT(apply(id + " --branch main"), Says(1, "exists already"));
  EXPECT_THAT(apply(id + " --branch a..b"), Says(1, "allows no branch"));
  EXPECT_THAT(apply(id + " --branch=-f"), Says(1, "allows no branch"));
  EXPECT_EQ(sh("git show-ref"), refs);
}

TEST_F(ApplyBranch, KeepsTheIdsOfCommitsOnRealHistory) {
  instance_.must({"egress", "allow", "allowed.example"});
  sh("git init -q; echo a >a; echo b >b; commit; git clone -q --mirror . $SERVED/open.git");
  const std::string merge =
      "git checkout -qb side HEAD~1; echo x >x; git add x; git commit -qm Side; git checkout -q -; "
      "git merge -q --no-edit side; git rev-parse HEAD";
  for (const char* source : {"--git http://allowed.example/open.git", "--workspace . --history all"}) {
    const std::string id = task(kCommits + merge, source);
    EXPECT_THAT(apply(join({id, "--branch", id}, " ")), Says(0, "made the branch")) << source;
    EXPECT_EQ(sh("b=refs/heads/" + id + "; git rev-parse $b^1 $b"), printed_by(id)) << source;
  }
}

TEST_F(ApplyBranch, CommitsWhatGitAddWouldAndNamesWhatBelongsToASubmodule) {
  sh(R"sh(git init -q --object-format=sha256 ../library; (cd ../library; echo old >lib.c; commit)
    git init -q --object-format=sha256; git submodule -q add ../library lib
    git config filter.turn.clean 'tr a-z n-za-m'; git config filter.turn.smudge 'tr a-z n-za-m'
    printf 'secret filter=turn\ndos eol=crlf\n' >.gitattributes; echo old >secret; printf 'old\r\n' >dos; commit)sh");
  const std::string id = task(R"(echo new | tee -a secret lib/lib.c; printf 'new\r\n' >>dos)");
  EXPECT_THAT(apply(id + " --branch fix"), Says(4, "in a submodule: \"lib/lib.c\""));
  EXPECT_EQ(sh("git rev-list --count fix; git diff --name-only main fix; git show fix:secret fix:dos"),
            "2\ndos\nsecret\nbyq\narj\nold\nnew\n");
}

TEST_F(ApplyBranch, OnRealHistoryTheRunsGitConvertsLineEndsAsAtHome) {
  sh(R"sh(git init -q; echo '*.txt text eol=crlf' >.gitattributes; printf 'old\r\n' | tee a.txt b.txt; commit)sh");
  const std::string id = task(
      R"(git status -s; git blame -s a.txt | grep -c '^[0-9a-f^]*[1-9a-f]'; rm b.txt; git checkout -q b.txt; wc -c <b.txt
         printf 'new\r\n' >>a.txt; git commit -qam More; git cat-file -s HEAD:a.txt)",
      "--workspace . --history all");
  EXPECT_EQ(printed_by(id), "1\n5\n8\n");
  EXPECT_THAT(apply(id + " --branch fix"), Says(0, "made the branch"));
  EXPECT_EQ(sh("git rev-list --count fix; git diff --name-only main fix; git show fix:a.txt"),
            "2\na.txt\nold\nnew\n");
  EXPECT_THAT(apply(id), Says(0, "applied task"));
  EXPECT_EQ(sh("cat a.txt b.txt"), "old\r\nnew\r\nold\r\n");
}

TEST_F(ApplyBranch, AnIgnoredFileIsCommittedOnlyIfTheRunForcedItOntoRealHistory) {
  sh("git init -q; mkdir app; echo a >app/a; echo old >kept.env; commit; echo '*.env' >.gitignore; commit; "
     "echo KEY=live | tee .env app/.env");
  const std::string edits = "echo more | tee -a .env a; ";
  for (const std::string& id :
       {task(edits, "--workspace . --include .env"),
        task(edits + "git commit -qam All", "--workspace app --include .env"),
        task(edits + "git add -A; git commit -qm All", "--workspace . --history all --include .env")}) {
    EXPECT_THAT(apply(join({id, "--branch", id}, " ")), Says(4, "git ignores it: \".env\""));
    EXPECT_EQ(sh("git log --all --format=%s -- .env app/.env"), "");
  }
  const std::string id =
      task("echo new | tee kept.env forced.env; git add -f forced.env; git commit -qm Force",
           "--workspace . --history all");
  EXPECT_THAT(apply(id + " --branch forced"), Says(0, "made the branch"));
  EXPECT_EQ(sh("git show forced:kept.env forced:forced.env"), "new\nnew\n");
}

TEST_F(ApplyBranch, EndsWithoutWhatTheRunCommittedAndThenTookBack) {
  sh("git init -q; echo a | tee a own gone; commit; echo dirty >>own; rm gone");
  const std::string id =
      task("echo BAD | tee -a a tmp; echo x >work; git add -A; git commit -qm Try; rm tmp; sed -i /BAD/d a",
           "--workspace . --history all");
  EXPECT_THAT(apply(id + " --branch fix"), Says(0, "made the branch"));
  EXPECT_EQ(sh("git diff --name-status main fix"), "D\tgone\nM\town\nA\twork\n");
}

TEST_F(ApplyBranch, DoesNotDependOnWhatHappenedToTheUsersFilesMeanwhile) {
  sh("git init -q; echo a | tee own tried; commit; echo dirty | tee -a own tried new");
  const std::string id = task("echo BAD >>tried; git add -A; git commit -qm All; sed -i /BAD/d tried",
                              "--workspace . --history all");
  sh("echo later >>own; rm new");
  EXPECT_THAT(apply(id + " --branch fix"), Says(0, "made the branch"));
  EXPECT_EQ(sh("git diff --name-only fix~ fix; git show fix:own fix:tried fix:new"),
            "tried\na\ndirty\na\ndirty\ndirty\n");
}

TEST_F(ApplyBranch, AFileThatTheRunUntrackedStaysSoUnlessItWasAddedAgain) {
  sh("git init -q; echo a | tee generated restored; commit");
  const std::string script =
      "git rm -q --cached generated; git rm -q restored; git commit -qm Drop; "
      "git checkout -q HEAD~ -- restored";
  for (const char* source : {"--workspace .", "--workspace . --history all"}) {
    const std::string id = task(script, source);
    EXPECT_THAT(apply(join({id, "--branch", id}, " ")), Says(0, "made the branch")) << source;
    EXPECT_EQ(sh("git ls-tree --name-only refs/heads/" + id), "restored\n") << source;
  }
}

TEST_F(ApplyBranch, KeepsTheRunsOwnIgnoredFilesButNoRenamedCredential) {
  sh("git init -q; echo a >notes; echo '*.log' >.gitignore; commit; echo KEY=live >key.log");
  const std::string own = task("mv notes notes.log; echo new >forced.log; git add -f forced.log");
  EXPECT_THAT(apply(own + " --branch own"), Says(0, "made the branch"));
  EXPECT_EQ(sh("git ls-tree --name-only own"), ".gitignore\nforced.log\nnotes.log\n");

  const std::string id = task("mv key.log old.log; echo b >>notes", "--workspace . --include key.log");
  EXPECT_THAT(apply(id + " --branch renamed"), Says(4, "git ignores it: \"old.log\""));
  EXPECT_EQ(sh("git ls-tree --name-only renamed"), ".gitignore\nnotes\n");
}

TEST_F(ApplyBranch, NeedsARepositoryAndSomethingToCommit) {
  sh("echo a >a");
  const std::string id = task("echo b >b; git add b; git commit -q --amend -m Amended");
  EXPECT_THAT(apply(id + " --branch fix"), Says(1, "in no git repository"));
  sh("git init -q; commit");
  EXPECT_THAT(apply(id + " --branch fix"), Says(4, "incomplete commits: "));
  EXPECT_EQ(sh("git diff --name-only main fix"), "b\n") << "the files of a history that was rewritten";
  EXPECT_THAT(apply(task("true") + " --branch idle"), Says(0, "no branch was made"));
}

}  // namespace
}  // namespace trimus::test
