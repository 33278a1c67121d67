#include "tests/e2e/git/git_fixture.h"

namespace trimus::test {
namespace {

// app has vendor/lib, which has inner. Neither is at its repository's latest commit.
class Submodules : public GitTest {
 protected:
  Submodules() {
    here(R"(new inner; echo deep >d; commit one; echo later >d; commit two; publish
            new lib; echo old >l; commit zero; echo lib >l
            submodule inner ../inner.git $(git -C ../inner rev-parse HEAD~); commit one; echo later >l; commit two; publish
            cd ../app; submodule vendor/lib ../lib.git $(git -C ../lib rev-parse HEAD~); commit lib; publish)");
  }
};

TEST_F(Submodules, AreThereAsGitWouldHaveThemAndStayOutOfThePatch) {
  add_worker();
  const Arguments login = lock("app");
  lock("lib");
  for (const Arguments& flags : {Arguments{}, Arguments{}, Arguments{"--depth", "1"}}) {
    const Json task = run(R"(cat vendor/lib/l vendor/lib/inner/d; git submodule update --init --recursive 2>&1
                             git status -s; git -C vendor/lib log --format=%s; echo new >a.txt)",
                          git() + login + flags);
    EXPECT_EQ(logs_of(task).out, flags.empty() ? "lib\ndeep\none\nzero\n" : "lib\ndeep\none\n");
    EXPECT_THAT(patch_of(task), AllOf(HasSubstr("+new"), Not(HasSubstr("vendor"))));
    EXPECT_EQ(missing_from(task), "[]");
  }
}

TEST_F(Submodules, APrivateOneIsNotServedFromTheMirrorToATaskWithoutTheCredential) {
  add_worker();
  EXPECT_EQ(output_of("cat vendor/lib/l", git() + lock("lib")), "lib\n");
  const CommandResult logs = logs_of(run("ls -A vendor/lib; git status -s; echo done", git()));
  EXPECT_EQ(logs.out, "done\n");
  EXPECT_THAT(logs.err,
              AllOf(HasSubstr("submodule \"vendor/lib\" is left empty"), HasSubstr("--git-secret")));
}

TEST_F(Submodules, OneThatCannotBeHadIsNamedAndTheCredentialStaysWithItsHost) {
  add_worker();
  here(R"(cd app; id=$(git -C ../inner rev-parse HEAD)
          submodule elsewhere http://other.example/inner.git $id
          submodule ssh git@allowed.example:inner.git $id
          submodule file "file://$server/inner.git" $id
          submodule above ../../../other.example/inner.git $id
          submodule gone ../inner.git $(git rev-parse HEAD)
          submodule skipped ../inner.git $id; git config -f .gitmodules submodule.skipped.update none
          commit more; publish)");
  const Arguments flags = git() + lock("app");
  const char* script = "find elsewhere ssh file above gone skipped -name d; cat vendor/lib/l";
  const CommandResult logs = logs_of(run(script, flags));
  EXPECT_EQ(logs.out, "lib\n");
  for (const std::string path : {"elsewhere", "ssh", "file", "above", "gone", "skipped"})
    EXPECT_THAT(logs.err, HasSubstr("submodule \"" + path + "\" is left empty"));
  EXPECT_THAT(logs.err, HasSubstr("trimus egress allow other.example"));
  EXPECT_THAT(internet_.seen(), Not(Contains(HasSubstr("other.example"))));

  instance_.must({"egress", "allow", "other.example"});
  EXPECT_EQ(output_of(script, flags), "elsewhere/d\nlib\n");
  lock("inner");
  EXPECT_EQ(output_of(std::string(script) + " vendor/lib/inner/d", flags), "lib\ndeep\n");
  EXPECT_THAT(internet_.seen(), Not(Contains(HasSubstr("login other.example"))));
}

TEST_F(Submodules, NestOnlySoDeep) {
  add_worker();
  here(
      "new chain; echo x >x; commit x; for n in $(seq 7); do submodule s ./ $(git rev-parse HEAD); commit s; "
      "done; "
      "publish");
  const CommandResult logs = logs_of(run("find . -name x | wc -l", git("chain")));
  EXPECT_EQ(logs.out, "6\n");
  EXPECT_THAT(logs.err, HasSubstr("\"s/s/s/s/s/s\" is left empty"));
}

TEST_F(Submodules, TheirFilesComeBackAndTheirCommitsAreNamed) {
  add_worker();
  const Json task = run(R"(cd vendor/lib; echo '*.log' >.gitignore; echo kept >a.log; echo junk >b.log
                           git add -f a.log; git commit -qm inside)",
                        git());
  EXPECT_THAT(patch_of(task), AllOf(HasSubstr("vendor/lib/a.log"), Not(HasSubstr("b.log"))));
  EXPECT_THAT(missing_from(task),
              AllOf(HasSubstr("commits in the submodule \\\"vendor/lib\\\""), Not(HasSubstr("inner"))));
}

}  // namespace
}  // namespace trimus::test
