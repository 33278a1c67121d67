// The guardrails, when they are set on the coordinator.
#include "shared/text/strings.h"
#include "tests/e2e/agent_world.h"
#include "tests/support/agent_clis.h"
#include "tests/support/expectations.h"
#include "tests/support/machine.h"

namespace trimus::test {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::string kLocal = "TRIMUS_LOCAL_ADAPTERS";
const std::string kForbid = "TRIMUS_FORBID_DANGEROUS_CLAUDE_PERMISSIONS";
const std::string kAllowlist = "TRIMUS_CLAUDE_BINARY_ALLOWLIST";

TEST(CoordinatorsGuardrails, TheStricterSideDecidesOnLocalAdapters) {
  const struct {
    std::string coordinator, worker;
    bool runs, warns;
  } cases[] = {{"", "allow", true, false},      {"allow", "allow", true, false},
               {"warn", "allow", true, true},   {"allow", "warn", true, true},
               {"deny", "allow", false, false}, {"allow", "deny", false, false},
               {"allow", "", false, false}};
  for (const auto& c : cases) {
    SCOPED_TRACE(c.coordinator + " on the coordinator, " + c.worker + " on the worker");
    Instance instance({.environment = {{kLocal, c.coordinator}}});
    instance.add_worker({.environment = {{kLocal, c.worker}}});
    EXPECT_EQ(instance.json({"worker", "show", "worker"}).at("unavailable").contains("local"), !c.runs);
    const CommandResult run =
        instance.run_script("true", {"--adapter", "local", "--queue-timeout", c.runs ? "60" : "1"});
    EXPECT_EQ(run.status == 0, c.runs) << run.err;
    EXPECT_EQ(run.err.find(kLocal + "=warn") != std::string::npos, c.warns) << run.err;
    if (c.coordinator == "deny") {
      EXPECT_THAT(run.err, HasSubstr("the coordinator has " + kLocal + "=deny"));
    }
    EXPECT_EQ(instance.run_script("true").status, 0);
  }
}

TEST(CoordinatorsGuardrails, DenyAlsoKeepsARemoteTaskFromALocalDefault) {
  Instance instance({.environment = {{kLocal, "deny"}}});
  instance.add_worker({.config = "default_adapter = 'local'", .environment = {{kLocal, "allow"}}});
  const std::string task = instance.submit_script("true", {"--adapter", "remote"});
  EXPECT_THAT(instance.must({"explain", task}), HasSubstr("the coordinator has " + kLocal + "=deny"));
}

TEST(CoordinatorsGuardrails, EitherSideForbidsSkippingPermissions) {
  SKIP_UNLESS_AGENT_CLIS();
  for (const auto& [coordinator, worker] : {std::pair("", ""), {"1", "0"}, {"0", "1"}}) {
    SCOPED_TRACE(std::string(coordinator) + "/" + worker);
    AgentWorld world({Adapter::claude_sandbox}, {.environment = {{kForbid, coordinator}}});
    world.start_worker({.environment = {{kForbid, worker}}});
    world.model().script({{.command = "touch made.txt"}, {.text = "Done."}});
    const AgentRun run = world.run_in_repository("Make a file.", {{"dangerously_skip_permissions", true}});
    const bool is_forbidden = *coordinator != '\0';
    EXPECT_EQ(run.err.find(kForbid) != std::string::npos, is_forbidden) << run;
    EXPECT_EQ(world.instance().trimus({"patch", run.id}).out.find("made.txt") == std::string::npos,
              is_forbidden);
  }
}

TEST(CoordinatorsGuardrails, ClaudeMustBeOnBothAllowlists) {
  SKIP_UNLESS_AGENT_CLIS();
  const std::string listed = "/opt/other/claude," + agent_cli(AgentCli::claude).string();
  const std::string unlisted = "/opt/other/claude";
  for (const auto& [coordinator, worker] :
       {std::pair(listed, listed), {unlisted, listed}, {listed, unlisted}}) {
    AgentWorld world({Adapter::claude_sandbox}, {.environment = {{kAllowlist, coordinator}}});
    world.start_worker({.environment = {{kAllowlist, worker}}});
    const std::string task(
        trim(world.instance().must({"submit", "--adapter", "claude_sandbox", "--prompt", "Hello"})));
    if (coordinator == worker) {
      EXPECT_EQ(world.await(task).state, "succeeded");
    } else {
      EXPECT_THAT(world.instance().json({"show", task})["waiting_reason"].dump(), HasSubstr(kAllowlist));
    }
  }
}

TEST(CoordinatorsGuardrails, AValueThatMeansNothingStopsTheStart) {
  const TemporaryDirectory directory;
  for (const auto& [name, value] :
       {std::pair(kLocal, "never"), {kForbid, "perhaps"}, {kAllowlist, "bin/claude"}}) {
    const CommandResult result = run_command({.argv = {product_program("trimus-coordinator"), "serve",
                                                       "--dir", directory.path(), "--listen", "127.0.0.1:0"},
                                              .environment = {{name, value}}},
                                             Clock::now() + kPatience);
    EXPECT_NE(result.status, 0);
    EXPECT_THAT(result.err, HasSubstr(name));
    EXPECT_THAT(result.out, Not(HasSubstr("listening")));
  }
}

}  // namespace
}  // namespace trimus::test
