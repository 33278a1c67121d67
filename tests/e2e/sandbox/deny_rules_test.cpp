// The real CLIs, on the host, held to a repository's deny rules.
#include "tests/e2e/agent_world.h"
#include "tests/support/agent_clis.h"
#include "tests/support/expectations.h"

namespace trimus::test {
namespace {

class DenyRules : public testing::Test {
 protected:
  void start(Adapter adapter) {
    SKIP_UNLESS_POSSIBLE(AgentSetup{adapter});
    world_.emplace(AgentSetup{adapter}).start_worker();
  }
  void write(const fs::path& name, const std::string& content) const {
    fs::create_directories(world_->repository() / name.parent_path());
    world_->write(name, content);
  }

  std::optional<AgentWorld> world_;
};

TEST_F(DenyRules, CodexOnTheHostObeysDenialsAndGainsNothingFromAnAllowance) {
  start(Adapter::codex_local);
  if (IsSkipped()) return;
  const TemporaryDirectory outside("/var/tmp");
  const fs::path escaped = outside.path() / "escaped";
  write(".codex/rules/own.rules",
        "\xef\xbb\xbfprefix_rule(\r\n    pattern = ['rm'],\r\n    decision = 'forbidden',\r\n"
        "    match = ['rm x'],\r\n)\r\nprefix_rule(pattern = ['touch'])\r\n"
        "network_rule(host = 'a.example', protocol = 'https', decision = 'deny')\n"
        "prefix_rule(pattern = ['mkdir'], decision = 'allow')");
  world_->model().script({{.command = "rm notes.txt"},
                          {.command = "touch " + escaped.native()},
                          {.command = "mkdir " + escaped.native()},
                          {.command = "touch made"},
                          {.command = "echo [$(ls made notes.txt)]"},
                          {.text = "Done."}});
  const AgentRun run = world_->run_in_repository("Work", {{"extra_args", {"--sandbox=workspace-write"}}});
  EXPECT_EQ(run.state, "succeeded") << run;
  EXPECT_THAT(world_->last_request(), testing::HasSubstr("[made notes.txt]"));
  EXPECT_FALSE(fs::exists(escaped));

  write(".codex/rules/own.rules", "prefix_rule(pattern = ['rm'], decision = 'Forbidden')");
  world_->model().script({{.command = "rm notes.txt"}, {.text = "Done."}});
  EXPECT_EQ(world_->run_in_repository("Work", {{"extra_args", {"--sandbox=workspace-write"}}}).state,
            "failed");

  fs::remove_all(world_->repository() / ".codex/rules");
  fs::create_symlink(outside.path(), world_->repository() / ".codex/rules");
  EXPECT_THAT(world_->run_in_repository("Work").message,
              testing::HasSubstr("deny rules of \".codex/rules\""));
}

TEST_F(DenyRules, AnAgentDoesNotStartIfTheyCannotBeRead) {
  start(Adapter::claude_local);
  if (IsSkipped()) return;
  write(".claude/settings.json", R"j({"permissions": {"deny": ["Bash(rm:*)"])j");
  const AgentRun refused = world_->run_in_repository("Work");
  EXPECT_EQ(refused.reason, "refused_by_host") << refused;
  EXPECT_THAT(refused.message, testing::HasSubstr(".claude/settings.json"));
  EXPECT_THAT(world_->model_requests(), testing::IsEmpty());

  write(".claude/settings.json", R"j({"permissions": {"deny": ["Bash(rm:*)"]}})j");
  EXPECT_EQ(world_->run_in_repository("Work").state, "succeeded");
}

}  // namespace
}  // namespace trimus::test
