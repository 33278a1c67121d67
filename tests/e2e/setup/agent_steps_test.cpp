#include "tests/e2e/agent_world.h"
#include "tests/support/agent_clis.h"
#include "tests/support/expectations.h"
#include "tests/support/machine.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class AgentSteps : public testing::TestWithParam<AgentSetup> {};

TEST_P(AgentSteps, WorkInACachedVirtualEnvironmentAndTheCheckHasTheLastWord) {
  SKIP_UNLESS_POSSIBLE(GetParam());
  AgentWorld world(GetParam());
  world.start_worker();
  world.write(".gitignore", ".venv/\n");
  const Json config = {
      {"dangerously_skip_permissions", true},
      {"cache_setup", {".gitignore"}},
      {"setup",
       {"sh", "-ec",
        R"(/usr/bin/python3 -m venv --without-pip .venv; printf '#!%s/.venv/bin/python\n' "$PWD" >.venv/bin/fix
           echo 'open("notes.txt", "w").write("fixed")' >>.venv/bin/fix; chmod +x .venv/bin/fix)"}},
      {"check",
       {"sh", "-c",
        "echo \"checked[$ANTHROPIC_BASE_URL$ANTHROPIC_API_KEY$OPENAI_API_KEY]\"; grep -q fixed notes.txt"}}};

  world.model().script({{.text = "All done."}});
  const AgentRun idle = world.run_in_repository("Fix it", config);
  EXPECT_EQ(idle.reason, "check_failed") << idle;
  EXPECT_EQ(idle.result["text"], "All done.");
  EXPECT_THAT(idle.out, HasSubstr("checked[]"));
  EXPECT_THAT(idle.err, HasSubstr("setup cache miss"));

  world.model().script({{.command = ".venv/bin/fix"}, {.text = "Fixed."}});
  const AgentRun warm = world.run_in_repository("Fix it", config);
  EXPECT_EQ(warm.state, "succeeded") << warm;
  EXPECT_THAT(warm.err, HasSubstr("setup cache hit"));

  world.model().script({{.command = ".venv/bin/fix"}, {.text = "Now it is."}});
  const AgentRun again = world.reply(idle, "Try again");
  EXPECT_EQ(again.state, "succeeded") << again;
  EXPECT_EQ(again.result["text"], "Now it is.");

  const AgentRun unready = world.run("Fix it", {{"setup", {"false"}}, {"cache_setup", {"*"}}});
  EXPECT_EQ(unready.reason, "setup_failed") << unready;
}

INSTANTIATE_TEST_SUITE_P(, AgentSteps,
                         testing::Values(AgentSetup{Adapter::claude_sandbox},
                                         AgentSetup{Adapter::codex_sandbox},
                                         AgentSetup{Adapter::claude_local}),
                         testing::PrintToStringParamName());

TEST(AgentCheck, CannotReachTheBroker) {
  SKIP_UNLESS_AGENT_CLIS();
  AgentWorld world({Adapter::claude_sandbox});
  world.start_worker();
  world.model().script(
      {{.command = "echo $ANTHROPIC_BASE_URL | sed s,http://,, >host; getent hosts $(cat host) >found"},
       {.text = "Done."}});
  const AgentRun run =
      world.run("Look", {{"check", {"sh", "-c", "test -s found && ! getent hosts $(cat host)"}}});
  EXPECT_EQ(run.state, "succeeded") << run;
}

TEST(AgentCheck, IsRefusedOnTheHostOnlyWhereBypassIsForbidden) {
  const char* guard = "TRIMUS_FORBID_DANGEROUS_CLAUDE_PERMISSIONS";
  for (const Adapter adapter : {Adapter::claude_local, Adapter::claude_sandbox}) {
    SKIP_UNLESS_POSSIBLE(AgentSetup{adapter});
    AgentWorld world({adapter});
    world.start_worker({.environment = {{guard, "1"}}});
    const Json config = {{"check", {"echo", "checked"}}};
    if (adapter == Adapter::claude_local) {
      EXPECT_THAT(world.why_it_waits(config), AllOf(HasSubstr("adapter_config.check"), HasSubstr(guard)));
    } else {
      const AgentRun run = world.run("Hello", config);
      EXPECT_THAT(run.out, HasSubstr("checked")) << run;
    }
  }
}

}  // namespace
}  // namespace trimus::test
