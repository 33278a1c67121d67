#include "tests/e2e/setup/project.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

using Check = SetupProject;
using CheckOnAdapter = SetupProjectOnAdapter;

TEST_P(CheckOnAdapter, SeesTheWorkAndTheVariablesAndDecidesTheOutcome) {
  const Arguments flags =
      sent() +
      Arguments{
          "--env",    "WANTED=fixed",
          "--prompt", "for the command",
          "--check",  "echo \"read [$(cat)]\"; echo report >report.txt; grep -q $WANTED app.txt || exit 3"};
  const Ended good = run("echo fixed >app.txt", flags);
  EXPECT_EQ(good.state, "succeeded") << good.err;
  EXPECT_EQ(good.out, "read []\n");
  EXPECT_THAT(good.err, AllOf(HasSubstr("running the check"), HasSubstr("the check passed")));

  const Ended bad = run("echo broken >app.txt", flags);
  EXPECT_EQ(bad.reason, "check_failed");
  EXPECT_EQ(bad.exit_code, 3);
  EXPECT_THAT(patch_of(bad), AllOf(HasSubstr("+broken"), HasSubstr("+report")));

  const Ended failed = run("exit 5", flags);
  EXPECT_EQ(failed.reason, "exit_code");
  EXPECT_EQ(failed.out, "");
}

TEST_P(CheckOnAdapter, ServesATaskWithNoWorkspace) {
  const Arguments flags =
      flags_ + Arguments{"--check", GetParam().adapter == "docker" ? "test ! -e /workspace" : "rm made"};
  if (GetParam().adapter == "docker") {
    // A workspace would set the image's WORKDIR and USER aside.
    EXPECT_EQ(run("true", flags).state, "succeeded");
    return;
  }
  EXPECT_EQ(run("touch made", flags).state, "succeeded");
  EXPECT_EQ(run("true", flags).reason, "check_failed");
}

INSTANTIATE_TEST_SUITE_P(, CheckOnAdapter, every_adapter(), testing::PrintToStringParamName());

TEST_F(Check, IsSkippedForAQuestionAndRunsOnEachReply) {
  start_worker();
  const std::string script = R"(read word; if [ -z "$word" ]; then echo Which >$TRIMUS_OUTBOX/question; fi
    echo "$word" >>said)";
  const Ended asking = run(script, {"--set", "interactive=true", "--check", "tail -n 1 said | grep right"});
  EXPECT_THAT(asking.err, HasSubstr("the check is skipped"));
  EXPECT_EQ(asking.reason, "");
  const Ended wrong = reply(asking, "wrong");
  EXPECT_EQ(wrong.reason, "check_failed");
  EXPECT_EQ(reply(wrong, "right").state, "succeeded");
}

TEST_F(Check, IsHeldToTheTimeoutTheLimitsAndTheEgressRules) {
  start_worker();
  const Ended late = run("echo work >app.txt", sent() + Arguments{"--timeout", "3", "--check", "sleep 600"});
  EXPECT_EQ(late.state, "timed_out");
  EXPECT_THAT(patch_of(late), HasSubstr("+work"));

  const Ended full =
      run("true", {"--set", "adapter_config.tmp_size=1m", "--check", "head -c 2000000 /dev/zero >/tmp/x"});
  EXPECT_THAT(full.message, HasSubstr("in check, /tmp became full"));

  const Ended denied = run("true", {"--check", "getent hosts blocked.example"});
  EXPECT_EQ(denied.reason, "check_failed");
  EXPECT_THAT(denied.err, HasSubstr("trimus egress allow blocked.example"));

  const Ended missing = run("true", {"--set", R"(adapter_config.check=["absent"])"});
  EXPECT_EQ(missing.reason, "check_failed");
  EXPECT_THAT(missing.message, HasSubstr("cannot run \"absent\""));
}

TEST_F(Check, RunsWithoutTheImagesEntrypoint) {
  SKIP_UNLESS_ROOT();
  SKIP_UNLESS(docker_is_usable(), "needs Docker");
  const TestImage image(Libc::none, {R"(ENTRYPOINT ["echo", "entered"])"});
  start_worker({.config = "docker = { images = ['trimus-test/*'], networks = ['none'] }"});
  const Ended task = run("x", {"--image", image.name(), "--check", "exit 4"});
  EXPECT_EQ(task.reason, "check_failed");
  EXPECT_THAT(task.out, AllOf(HasSubstr("entered"), Not(HasSubstr("exit 4"))));
}

}  // namespace
}  // namespace trimus::test
