#include "tests/e2e/agent_world.h"
#include "tests/support/agent_clis.h"
#include "tests/support/expectations.h"

// Both CLIs report success for a turn in which they were not allowed to do anything.
namespace trimus::test {
namespace {

using testing::HasSubstr;

class DeniedEdits : public testing::TestWithParam<AgentSetup> {
 protected:
  void SetUp() override {
    SKIP_UNLESS_POSSIBLE(GetParam());
    world = std::make_unique<AgentWorld>(GetParam());
    world->start_worker();
  }

  bool is_claude() const { return world->cli() == AgentCli::claude; }

  AgentRun run_with(std::vector<ModelReply> calls, const Json& config = Json::object()) {
    calls.push_back({.text = "Done."});
    world->model().script(calls);
    return world->run_in_repository("Fix it.", config);
  }

  // By the CLI's own tool for that.
  ModelReply add_a_file() const {
    if (is_claude()) return {.tool = "Write", .tool_input = R"({"file_path": "new.txt", "content": "new"})"};
    return {.command =
                "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: new.txt\n+new\n*** End Patch\nEOF"};
  }

  const ModelReply look{.command = "cat notes.txt"};
  const ModelReply overwrite{.command = "echo fixed > notes.txt", .code_mode = true};
  std::unique_ptr<AgentWorld> world;
};

INSTANTIATE_TEST_SUITE_P(Local, DeniedEdits,
                         testing::Values(AgentSetup{Adapter::claude_local}, AgentSetup{Adapter::codex_local}),
                         testing::PrintToStringParamName());

TEST_P(DeniedEdits, FailTheTurnInWhichTheyWereTriedAndNoOther) {
  EXPECT_EQ(run_with({look}).state, "succeeded");
  AgentRun denied;
  for (const ModelReply& edit : {overwrite, add_a_file()}) {
    denied = run_with({look, edit});
    EXPECT_EQ(denied.reason, "agent_error") << denied;
    EXPECT_THAT(denied.message, HasSubstr("was denied every edit"));
    EXPECT_EQ(denied.result["denied_tools"].size(), 1U) << denied.result;
  }
  world->model().script({look, {.text = "It says first."}});
  const AgentRun question = world->reply(denied, "Then just tell me what it says.");
  EXPECT_EQ(question.state, "succeeded") << question;

  world->model().script({overwrite, {.text = "Done."}});
  EXPECT_NE(world->instance().trimus({"reply", question.id, "--prompt", "Try again."}).status, 0);
}

TEST_P(DeniedEdits, DoNotFailATurnThatEditedOrWasMeantOnlyToRead) {
  const Json may_edit = is_claude() ? Json{{"allowed_tools", {"Write", "Bash(git *)"}}}
                                    : Json{{"extra_args", {"--sandbox=workspace-write"}}};
  const AgentRun edited = run_with({add_a_file(), {.command = "touch ../denied"}}, may_edit);
  EXPECT_EQ(edited.state, "succeeded") << edited;
  EXPECT_THAT(world->instance().must({"patch", edited.id}), HasSubstr("new.txt"));
  EXPECT_EQ(edited.err.find("denied the use of Bash") != std::string::npos, is_claude()) << edited;

  const Json only_reads =
      is_claude() ? Json{{"allowed_tools", {"Read"}}} : Json{{"extra_args", {"--sandbox=read-only"}}};
  const AgentRun read = run_with({overwrite}, only_reads);
  EXPECT_EQ(read.state, "succeeded") << read;
}

TEST(DeniedEditsOfClaude, AreJudgedByThePatchWhereCommandsMayRun) {
  SKIP_UNLESS_POSSIBLE(AgentSetup{Adapter::claude_local});
  AgentWorld world({Adapter::claude_local});
  world.start_worker();
  const auto run = [&](const ModelReply& allowed, const ModelReply& denied) {
    world.model().script({allowed, denied, {.text = "Done."}});
    return world.run_in_repository("Fix it.", {{"allowed_tools", {"Bash(sed *)", "Write(docs/**)"}}});
  };
  const ModelReply write{.tool = "Write", .tool_input = R"({"file_path": "new.txt", "content": "new"})"};
  const ModelReply reads{.command = "sed -n 1p notes.txt"};
  EXPECT_EQ(run({.command = "sed -i s/first/second/ notes.txt missing"}, write).state, "succeeded")
      << "a command can edit, and still fail";
  EXPECT_EQ(run(reads, write).reason, "agent_error");
  EXPECT_EQ(run(reads, {.command = "python3 -c 1"}).state, "succeeded");
}

}  // namespace
}  // namespace trimus::test
