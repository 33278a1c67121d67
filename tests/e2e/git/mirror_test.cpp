#include <fcntl.h>

#include "tests/e2e/git/git_fixture.h"

namespace trimus::test {
namespace {

class Mirror : public GitTest {
 protected:
  std::size_t requests_for(const std::string& path) const {
    return std::ranges::count_if(internet_.seen(),
                                 [&](const std::string& seen) { return seen.find(path) != seen.npos; });
  }
};

constexpr const char* kDescribeClone =
    R"(git for-each-ref --format='%(refname) %(objectname) %(upstream) %(symref)'
git status -sb; git describe --always; git log --format=%s; git config remote.origin.fetch; git fsck --no-dangling 2>&1; cat a.txt)";

TEST_F(Mirror, GivesWhatACloneWouldHaveAsTheServerChanges) {
  add_worker();
  const auto expect_as_cloned = [&](const std::string& options, const Arguments& flags) {
    EXPECT_EQ(output_of(kDescribeClone, git() + flags),
              here("rm -rf copy; git clone -q " + options + " file://$server/app.git copy; cd copy; " +
                   kDescribeClone) +
                  "\n")
        << options;
  };
  for (const char* change : {":", "echo 4 >a.txt; commit four", "git tag -a -m second v2",
                             "git branch -qD topic; publish; git branch topic/a",
                             "git tag -d v2; git reset -q --hard HEAD~2; echo 5 >a.txt; commit five"}) {
    here(std::string("cd app; ") + change + "; publish");
    expect_as_cloned("", {});
    expect_as_cloned("--depth 1", {"--depth", "1"});
    expect_as_cloned("--depth 3", {"--depth", "3"});
  }
  EXPECT_EQ(output_of("git status -sb; git remote get-url origin", git() + Arguments{"--ref", "topic/a"}),
            "## topic/a...origin/topic/a\nhttp://allowed.example/app.git\n");
}

TEST_F(Mirror, ASecondTaskOnlyAsksTheServerAndALaterCommitStoresOnlyItsDifference) {
  here("cd app; for n in $(seq 40); do head -c 20000 /dev/urandom >file$n; done; commit many; publish");
  const WorkerHost& worker = add_worker();
  output_of("echo mine >a.txt; git commit -qam mine; git branch -q left", git());
  const std::size_t before = requests_for("/app.git/");
  EXPECT_EQ(output_of("cat a.txt; git branch; git status -s", git()), "3\n* trunk\n");
  EXPECT_EQ(requests_for("/app.git/") - before, 2U) << "what the server can do, and its refs";

  here("cd app; echo 4 >a.txt; git mv file1 moved; git rm -q file2; commit four; publish");
  EXPECT_EQ(output_of("cat a.txt; git status -s; ls moved; ls | wc -l", git()), "4\nmoved\n40\n");
  std::vector<std::uintmax_t> sizes;
  for (const fs::path& item : cached(worker, "git-")) sizes.push_back(fs::file_size(item / "layer"));
  EXPECT_THAT(sizes, testing::UnorderedElementsAre(testing::Gt(800'000U), testing::Lt(1000U)));
}

TEST_F(Mirror, ServesAPrivateRepositoryOnlyToATaskThatTheServerAccepts) {
  const WorkerHost& worker = add_worker();
  const Arguments login = lock("app");
  const Arguments commit{"--ref", here("git -C app rev-parse HEAD")};
  instance_.must({"secret", "set", "WRONG"}, "wrong-token");
  for (const Arguments& flags : {git(), git() + commit, git() + commit + Arguments{"--depth", "1"}}) {
    EXPECT_EQ(output_of("cat a.txt", flags + login), "3\n");
    EXPECT_THAT(run("true", flags)["failure"].dump(), HasSubstr("--git-secret"));
    EXPECT_THAT(run("true", flags + Arguments{"--git-secret", "WRONG"})["failure"].dump(),
                HasSubstr("Authentication failed"));
  }
  EXPECT_EQ(here("grep -rl token-4e1d " + (worker.home() / "worker/workspaces/.cache").native() + " || :"),
            "");

  // A server can claim any commit.
  here(
      "new claim; echo x >x; commit x; publish; git -C ../app rev-parse HEAD "
      ">$server/claim.git/refs/heads/trunk");
  EXPECT_EQ(run("true", git("claim") + commit)["state"], "failed");
}

TEST_F(Mirror, ADepthLeavesOlderContentOnTheServerAndTheSizeIsBounded) {
  here(
      R"(cd app; head -c 3000000 /dev/urandom >large; commit large; git rm -q large; commit small; publish)");
  const WorkerHost& worker = add_worker({.config = "workspaces.max_size = '2M'"});
  const Json task = run("true", git());
  EXPECT_EQ(task["failure"]["reason"], "workspace_size");
  EXPECT_THAT(task["failure"].dump(), HasSubstr("--depth 1"));
  EXPECT_THAT(cached(worker, "mirror-"), IsEmpty());
  EXPECT_EQ(output_of("git log --format=%s", git() + Arguments{"--depth", "1"}), "small\n");
  EXPECT_EQ(output_of("git log --format=%s",
                      git() + Arguments{"--depth", "2", "--ref", here("git -C app rev-parse HEAD~2")}),
            "change 3\nchange 2\n");
}

TEST_F(Mirror, CommitsShareAShallowMirrorAndEachGetsItsOwnDepth) {
  here("cd app; for n in 4 5 6; do echo $n >a.txt; commit \"change $n\"; done; publish");
  const WorkerHost& worker = add_worker();
  for (const std::string commit : {"HEAD~2", "HEAD", "HEAD~", "HEAD~2", "HEAD~4", "HEAD~3", "HEAD"}) {
    EXPECT_EQ(output_of("git fsck --no-dangling; git log -p --format=%s | grep '^change'",
                        git() + Arguments{"--depth", "2", "--ref", here("git -C app rev-parse " + commit)}),
              here("git -C app log -2 --format=%s " + commit) + "\n")
        << commit;
  }
  EXPECT_THAT(cached(worker, "mirror-"), testing::SizeIs(1));
}

TEST_F(Mirror, BeginsAgainWhenWhatTheServerDroppedMakesItTooLarge) {
  add_worker({.config = "workspaces.max_size = '2M'"});
  for (int round = 0; round < 3; ++round) {
    here("cd app; head -c 900000 /dev/urandom >large; git add .; git commit -q --amend -m large; publish");
    EXPECT_EQ(output_of("git rev-parse HEAD", git()), here("git -C app rev-parse HEAD") + "\n");
  }
}

TEST_F(Mirror, ARunKeepsItsHistoryWhileOtherTasksFetchAndPacksAreMerged) {
  const WorkerHost& worker = add_worker();
  const std::string first = instance_.submit_script(
      "echo $TRIMUS_TURN; git fsck --no-dangling && git log --format=%s; echo more >$TRIMUS_OUTBOX/question",
      git());
  instance_.await_end(first);
  here("cd app; git checkout -q --orphan fresh; git branch -qM trunk; git branch -qD topic; git tag -d v1");
  for (int round = 0; round < 32; ++round) {
    here("cd app; echo " + std::to_string(round) + " >b.txt; commit next; publish");
    EXPECT_EQ(output_of("cat b.txt", git()), std::to_string(round) + "\n");
  }
  const fs::directory_iterator packs(cached(worker, "mirror-").at(0) / "objects/pack");
  EXPECT_LT(std::distance(packs, {}), 62);
  EXPECT_EQ(instance_.trimus({"reply", first, "--prompt", "go on"}).out, "2\nchange 3\nchange 2\nchange 1\n");
}

TEST_F(Mirror, TasksShareItAndACancelledFetchDoesNotSpoilIt) {
  const WorkerHost& worker = add_worker();
  output_of("true", git());
  // The server cannot finish a pack while one of its objects is a pipe.
  here("cd app; echo 4 >a.txt; commit four; publish");
  const std::string blob = here("git -C app rev-parse HEAD:a.txt");
  const fs::path object = internet_.files() / "app.git/objects" / blob.substr(0, 2) / blob.substr(2);
  here("mv " + object.native() + " object; mkfifo " + object.native());
  const std::size_t before = requests_for("/app.git/info/refs");
  const std::string stuck = instance_.submit_script("true", git());
  ASSERT_TRUE(eventually([&] { return requests_for("/app.git/info/refs") == before + 2; }));
  instance_.must({"cancel", stuck});
  EXPECT_EQ(instance_.await_end(stuck)["state"], "cancelled");
  const UniqueFd release = open_file(object, O_RDWR);
  fs::rename(work_.path() / "object", object);
  const fs::path leftover = cached(worker, "mirror-").at(0) / "objects/pack/tmp_pack_half";
  replace_file(leftover, "PACK");

  std::vector<std::string> tasks(4);
  for (std::string& task : tasks) task = instance_.submit_script("git fsck && cat a.txt", git());
  for (const std::string& task : tasks) EXPECT_EQ(logs_of(instance_.await_end(task)).out, "4\n");
  EXPECT_FALSE(fs::exists(leftover));
}

TEST_F(Mirror, TakesSha256AnEmptyRepositoryAndNamesLfsPointers) {
  add_worker();
  here(R"(new wide --object-format=sha256; ln -s a b; echo x >a; chmod +x a; mkdir data
          printf 'version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n' >data/model.bin
          commit one; publish; git init -q --bare $server/empty.git)");
  for (int round = 0; round < 2; ++round) {
    const CommandResult logs =
        logs_of(run("git status -s; git rev-parse HEAD; readlink b; ls -F a", git("wide")));
    EXPECT_EQ(logs.out, here("git -C wide rev-parse HEAD") + "\na\na*\n");
    EXPECT_THAT(logs.err, AllOf(HasSubstr("LFS"), HasSubstr("\"data/model.bin\"")));
  }
  const Json task = run("echo x >x; git add x; git commit -qm first", git("empty"));
  EXPECT_THAT(logs_of(task).err, AllOf(HasSubstr("no default branch"), Not(HasSubstr("LFS"))));
  EXPECT_THAT(patch_of(task), HasSubstr("+x"));
  EXPECT_EQ(missing_from(task), "[]");
}

TEST_F(Mirror, RefusesACommitThatGitWouldNotCheckOut) {
  add_worker();
  const struct {
    const char* tree;
    const char* complaint;
  } cases[] = {{R"(040000 tree $inner\t.git\n)", "git keeps for itself"},
               {R"(040000 tree $inner\t..\n)", "not a plain, relative path"},
               {R"(120000 blob $blob\tx\n040000 tree $inner\tx\n)", "needs a directory"}};
  for (const auto& c : cases) {
    on_server(std::string("blob=$(git rev-parse HEAD:a.txt); inner=$(git rev-parse HEAD^{tree}); ") +
              "git update-ref refs/heads/bad $(git commit-tree -m bad $(printf \"" + c.tree +
              "\" | git mktree))");
    EXPECT_THAT(run("true", git() + Arguments{"--ref", "bad"})["failure"].dump(), HasSubstr(c.complaint));
  }
}

}  // namespace
}  // namespace trimus::test
