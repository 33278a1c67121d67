#include "tests/e2e/git/git_fixture.h"

namespace trimus::test {
namespace {

using Commits = GitTest;
using History = GitTest;

TEST_F(Commits, WorkThatDoesNotComeBackIsNamedAndNothingElseIs) {
  add_worker();
  const struct {
    const char* script;
    const char* missing;  // Null if nothing is.
  } cases[] = {
      {"git status; git log; git gc -q", nullptr},
      {"git checkout -qb fix; edit; git commit -qam fix", nullptr},
      {"git checkout -qb fix; edit; git commit -qam fix; git checkout -q -; git merge -q --no-ff fix",
       nullptr},
      {"edit; git stash -q; git stash pop -q; git update-index --split-index", nullptr},
      {"git checkout -qb fix; edit; git commit -qam fix; git checkout -q -", R"(branch \"fix\")"},
      {"edit; git stash -q", "stash"},
      {"edit; git commit -qa --amend -m other", "no longer descends"}};
  for (const Arguments& source : {upload(), git(), git() + Arguments{"--ref", "topic"}}) {
    for (const auto& c : cases) {
      const Json task = run(std::string("edit() { echo new >a.txt; }; ") + c.script, source);
      EXPECT_EQ(task["state"], "succeeded") << c.script;
      if (c.missing == nullptr) {
        EXPECT_EQ(missing_from(task), "[]") << c.script;
        continue;
      }
      EXPECT_THAT(missing_from(task), AllOf(HasSubstr(c.missing), HasSubstr(R"("part":"commits")")))
          << c.script;
      EXPECT_THAT(logs_of(task).err, HasSubstr("left out")) << c.script;
    }
  }
  EXPECT_EQ(missing_from(run("git checkout -q HEAD~2", git())), "[]");
}

TEST_F(Commits, WorkOnADetachedHeadOrUnderATagOrInAStashIsNamedUnlessItComesBack) {
  add_worker();
  const struct {
    const char* script;
    const char* missing;  // Null if nothing is.
  } cases[] = {
      {"detach; git checkout -q trunk", "detached HEAD"},
      {"detach; git switch -q trunk; git gc -q", "detached HEAD"},
      {"git worktree add -q --detach /tmp/w; git -C /tmp/w commit -q --allow-empty -m w", "detached HEAD"},
      {"git tag light $(git commit-tree -p HEAD -m t HEAD^{tree})", R"(tag \"light\")"},
      {"git tag -a -m v2 v2 $(git commit-tree -p HEAD -m t HEAD^{tree})", R"(tag \"v2\")"},
      {"echo new >b.txt; git stash -qu; echo 5 >a.txt; git stash -q; git stash pop -q", "stash"},
      {"detach; git tag v2; git tag blob HEAD:a.txt", nullptr},
      {"detach; git checkout -q trunk; git merge -q -", nullptr},
      {"detach; git checkout -qb fix; git commit -q --amend -m other", nullptr},
      {"git checkout -q v1; git checkout -q trunk", nullptr}};
  for (const auto& c : cases) {
    const Json task =
        run(std::string("detach() { git checkout -q --detach; echo new >a.txt; git commit -qam new; }; ") +
                c.script,
            git());
    EXPECT_EQ(task["state"], "succeeded") << c.script << logs_of(task).err;
    EXPECT_THAT(missing_from(task), HasSubstr(c.missing != nullptr ? c.missing : "[]")) << c.script;
  }
}

TEST_F(Commits, APipeInTheRepositoryIsFoundBeforeItCanHoldGit) {
  add_worker();
  const std::string commit = "echo new >a.txt; git commit -qam new; cd .git; ";
  for (const char* script :
       {"rm index; mkfifo index", "mkfifo refs/heads/other", "rm packed-refs; mkfifo packed-refs",
        "mkfifo objects/pack/a.idx; : >objects/pack/a.pack", "mkfifo pipe; ln -sf pipe index"}) {
    const Json task = run(commit + script, git());
    EXPECT_THAT(missing_from(task), HasSubstr("named pipe")) << script;
    EXPECT_THAT(patch_of(task), HasSubstr("+new")) << script;
  }
  EXPECT_EQ(missing_from(run(commit + "rm logs/HEAD; mkfifo logs/HEAD hooks/pipe", git())), "[]");
}

TEST_F(Commits, ADamagedRepositoryOrTooMuchInItCostsOnlyTheCommits) {
  add_worker({.config = "workspaces.max_result_size = '1M'"});
  const struct {
    const char* script;
    const char* missing;
  } cases[] = {
      {"echo junk >.git/index", "index"},
      {"rm .git/HEAD; mkfifo .git/HEAD", "left out"},
      {"rm -rf .git/objects", "left out"},
      {"rm -rf .git/objects/[0-9a-f][0-9a-f]", "left out"},
      // One blob's file under another's name.
      {R"sh(at() { echo .git/objects/$(echo $1 | sed 's|..|&/|'); }
            cp -f $(at $(echo other | git hash-object -w --stdin)) $(at $(git rev-parse HEAD:a.txt)))sh",
       "missing or damaged"},
      {"head -c 2000000 /dev/zero >big; git add big; git commit -qm big; git rm -q big; git commit -qm gone",
       "max_result_size"},
      {R"sh(for n in $(seq 1000); do
              printf 'commit refs/heads/trunk\ncommitter A <a@b> 1 +0000\ndata 0\n'
              [ $n != 1 ] || git log -1 --format='from %H'
            done | git fast-import --quiet)sh",
       "more than 1000"}};
  for (const auto& c : cases) {
    const Json task = run(std::string("echo new >a.txt; git commit -qam new; ") + c.script, git());
    EXPECT_EQ(task["state"], "succeeded") << c.script << logs_of(task).err;
    EXPECT_THAT(missing_from(task), HasSubstr(c.missing)) << c.script;
    EXPECT_THAT(patch_of(task), HasSubstr("+new")) << c.script;
  }
}

TEST_F(Commits, APipeThatHoldsGitGivesWayToACancel) {
  const WorkerHost& worker = add_worker();
  const std::string task = instance_.submit_script(
      "mkdir -p far/info; mkfifo far/info/alternates; echo $PWD/far >>.git/objects/info/alternates", git());
  // The worker lends the index to a repository of its own, by a link.
  const std::string find_link = "find " + worker.home().native() + " -name index -type l 2>/dev/null || :";
  ASSERT_TRUE(eventually([&] { return !here(find_link).empty(); }));
  instance_.must({"cancel", task});
  EXPECT_EQ(instance_.await_end(task)["state"], "cancelled");
  EXPECT_TRUE(eventually([&] { return here(find_link).empty(); }));
}

TEST_P(GitEverywhere, TheRunsSettingsAndHooksHaveNoEffectAndItsCommitsComeBack) {
  const Json task =
      run(R"sh(echo '*.log' >.gitignore; echo kept >a.log; echo junk >b.log; git add -f .gitignore a.log
      git commit -qm 'Add a log' -m 'With a body.'; git mv a.txt moved; ln -s moved link; git add link; git commit -qm Move
      git replace HEAD HEAD~; echo '[broken' >>.git/config)sh",
          upload() + rig_.flags);
  EXPECT_EQ(missing_from(task), "[]");
  EXPECT_THAT(patch_of(task), AllOf(HasSubstr("+kept"), Not(HasSubstr("junk"))));
  const CommandResult applied = run_command(
      [&] {
        Command command = instance_.trimus_command({"apply", task["id"], "--branch", "theirs"});
        command.directory = work_.path() / "app";
        return command;
      }(),
      Clock::now() + std::chrono::minutes(1));
  EXPECT_EQ(applied.status, 0) << applied.err;
  EXPECT_EQ(here("git -C app log --format=%B --name-status --no-renames trunk..theirs | grep ."),
            "Move\nD\ta.txt\nA\tlink\nA\tmoved\nAdd a log\nWith a body.\nA\t.gitignore\nA\ta.log");
}

TEST_P(GitEverywhere, HistoryLiesBeneathUncommittedChanges) {
  constexpr const char* kLook =
      "git status -sb; git log --format=%s; git describe; git blame -s HEAD a.txt; git fsck";
  for (const char* change : {"echo edited >a.txt; echo new >b.txt", "commit four; echo again >a.txt"}) {
    const std::string expected = here(std::string("cd app; ") + change + "; " + kLook) + "\n";
    EXPECT_EQ(output_of(kLook, upload() + rig_.flags + Arguments{"--history", "all"}), expected);
  }
}

TEST_F(History, CanBeShallowAndDetached) {
  add_worker();
  here("git -C app checkout -q --detach");
  const Json task = run("git log --format=%s; git status -sb; git fsck; echo 4 >a.txt; git commit -qam four",
                        upload() + Arguments{"--history", "2"});
  EXPECT_EQ(logs_of(task).out, "change 3\nchange 2\n## HEAD (no branch)\n");
  EXPECT_EQ(missing_from(task), "[]");
}

INSTANTIATE_TEST_SUITE_P(, GitEverywhere,
                         testing::Values(AdapterSetting{"sandbox", "sandbox"},
                                         AdapterSetting{"ordinary_sandbox", "sandbox", Account::ordinary},
                                         AdapterSetting{"local", "local"},
                                         AdapterSetting{"container_sandbox", "sandbox", Account::own, true}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace trimus::test
