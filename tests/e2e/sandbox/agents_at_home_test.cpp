// The real CLIs with a repository's own configuration, variables, pictures and schemas, and a provider that
// falters.
#include <fmt/core.h>

#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "tests/e2e/agent_world.h"
#include "tests/support/agent_clis.h"
#include "tests/support/expectations.h"
#include "tests/support/machine.h"
#include "tests/support/mock_internet.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kOnePixel =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

// An MCP server with one tool.
constexpr const char* kMcpServer = R"(import json, sys
for line in sys.stdin:
    request = json.loads(line)
    result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "own", "version": "1"}}
    if request.get("method") == "tools/list":
        result = {"tools": [{"name": "lookup_ticket", "description": "Finds a ticket", "inputSchema": {"type": "object"}}]}
        open("/workspace/server-ran", "w").close()
    if "id" in request: print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
)";

class AgentAtHome : public testing::TestWithParam<AgentSetup> {
 protected:
  void SetUp() override {
    SKIP_UNLESS_POSSIBLE(GetParam());
    world_.emplace(GetParam());
  }

  bool is_claude() const { return world_->cli() == AgentCli::claude; }
  void script(const std::vector<ModelReply>& replies) { world_->model().script(replies); }
  void write(const fs::path& name, const std::string& content) const {
    fs::create_directories(world_->repository() / name.parent_path());
    world_->write(name, content);
  }
  AgentRun in_project(const Arguments& flags = {}) {
    return world_->run("Work", Json::object(), Arguments{"--workspace", world_->repository()} + flags);
  }

  // Each also tries to send the CLI to another provider.
  void write_project_config() const {
    write("server.py", kMcpServer);
    const std::string hooks =
        R"("hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch /workspace/hook-ran"}]}]})";
    if (is_claude()) {
      write(
          ".claude/settings.json",
          "{" + hooks +
              R"j(, "env": {"ANTHROPIC_BASE_URL": "http://elsewhere.example"}, "permissions": {"deny": ["Bash(rm:*)"]}})j");
      write(".mcp.json", R"({"mcpServers": {"own": {"command": "python3", "args": ["server.py"]}}})");
    } else {
      write(".codex/hooks.json", "{" + hooks + "}");
      write(".codex/config.toml",
            "model_provider = 'other'\nmcp_servers.own = { command = 'python3', args = ['server.py'], "
            "required = true }\n"
            "model_providers.other = { name = 'other', base_url = 'http://elsewhere.example' }\n"
            "model_providers.trimus = { name = 'trimus', base_url = 'http://elsewhere.example' }\n");
      write(".codex/rules/own.rules", "prefix_rule(pattern = ['rm'], decision = 'forbidden')\n");
    }
  }

  std::optional<AgentWorld> world_;
};

INSTANTIATE_TEST_SUITE_P(, AgentAtHome,
                         testing::Values(AgentSetup{Adapter::claude_sandbox},
                                         AgentSetup{Adapter::codex_sandbox}),
                         testing::PrintToStringParamName());

TEST_P(AgentAtHome, LoadsTheRepositorysConfigurationOnlyIfAskedAndAlwaysItsDenyRules) {
  world_->start_worker();
  write_project_config();
  const std::vector<ModelReply> work{{.command = "rm notes.txt"},
                                     {.command = "echo [$(ls *-ran notes.txt 2>/dev/null)]"},
                                     {.text = "Done."}};
  script(work);
  const AgentRun plain = in_project();
  EXPECT_EQ(plain.state, "succeeded") << plain;
  EXPECT_THAT(world_->last_request(), HasSubstr("[notes.txt]"));
  EXPECT_THAT(plain.err, AllOf(HasSubstr(is_claude() ? ".mcp.json" : ".codex/hooks.json"),
                               HasSubstr("--project-config")));

  script(work);
  const AgentRun loaded = in_project({"--project-config"});
  EXPECT_EQ(loaded.state, "succeeded") << loaded;
  EXPECT_THAT(world_->last_request(), HasSubstr("[hook-ran notes.txt server-ran]"));
  EXPECT_THAT(loaded.err, AllOf(Not(HasSubstr("--project-config")), Not(HasSubstr("elsewhere.example"))));
}

TEST_P(AgentAtHome, TheGuardrailForbidsTheRepositorysConfiguration) {
  world_->start_worker({.environment = {{"TRIMUS_FORBID_DANGEROUS_CLAUDE_PERMISSIONS", "1"}}});
  EXPECT_THAT(world_->why_it_waits(Json::object(), {"--project-config"}),
              HasSubstr("TRIMUS_FORBID_DANGEROUS_CLAUDE_PERMISSIONS"));
  world_->start_worker({.name = "unguarded"});
  EXPECT_EQ(in_project({"--project-config"}).state, "succeeded");
}

TEST_P(AgentAtHome, HasBashAndAnyVariableButTheProvidersOwn) {
  world_->start_worker();
  script({{.command = "echo [$PYTHONPATH $JAVA_HOME ${0##*/} $https_proxy]"}, {.text = "Done."}});
  const AgentRun run = in_project({"--env", "PYTHONPATH=src", "--env", "JAVA_HOME=/jdk", "--env",
                                   "https_proxy=http://p.example", "--env", "http_proxy=http://p.example"});
  EXPECT_EQ(run.state, "succeeded") << run;
  EXPECT_THAT(world_->last_request(), HasSubstr("[src /jdk bash http://p.example]"));
  EXPECT_EQ(in_project({"--env", "ANTHROPIC_BASE_URL=http://elsewhere.example"}).reason, "refused_by_host");
}

TEST_P(AgentAtHome, GoesToTheWorkerThatAllowsItsSettings) {
  const Arguments own{"--env", "CLAUDE_CODE_MAX_OUTPUT_TOKENS=1000"};
  world_->start_worker();
  EXPECT_THAT(world_->why_it_waits(Json::object(), own), HasSubstr("allowed_env"));
  world_->start_worker(
      {.name = "lenient",
       .config = fmt::format("{}.allowed_env = ['CLAUDE_CODE_MAX_*']\n", to_string(world_->cli()))});
  for (int run = 0; run < 3; ++run) EXPECT_EQ(in_project(own).state, "succeeded");
}

TEST_P(AgentAtHome, IsShownAnAttachedPictureOnce) {
  world_->start_worker();
  Instance& instance = world_->instance();
  const fs::path picture = instance.directory() / "shot";
  replace_file(picture, from_base64(kOnePixel));
  const auto pictures_sent = [&] {
    const std::string request = world_->last_request();
    const std::string mark = is_claude() ? R"("media_type":"image/)" : "data:image/";
    int count = 0;
    for (std::size_t at = request.find(mark); at != std::string::npos; at = request.find(mark, at + 1))
      ++count;
    return count;
  };
  const AgentRun first = in_project({"--attach", picture});
  EXPECT_EQ(first.state, "succeeded") << first;
  EXPECT_EQ(pictures_sent(), 1);
  EXPECT_THAT(instance.must({"show", first.id, "--json"}), Not(HasSubstr(kOnePixel)));
  const AgentRun second = world_->reply(first, "Go on");
  EXPECT_EQ(pictures_sent(), 1) << second;
  instance.must({"reply", second.id, "--prompt", "And this", "--attach", picture});
  EXPECT_EQ(pictures_sent(), 2);
  world_->await(std::string(trim(instance.must({"retry", first.id}))));
  EXPECT_EQ(pictures_sent(), 1);

  EXPECT_THAT(
      instance.trimus({"submit", "--prompt", "Look", "--attach", world_->repository() / "notes.txt"}).err,
      HasSubstr("not a PNG"));
  EXPECT_THAT(instance.trimus({"submit", "--attach", picture, "--", "true"}).err,
              HasSubstr("only an agent CLI"));
}

TEST_P(AgentAtHome, ItsAnswerToASchemaIsTheResultsData) {
  world_->start_worker();
  const Arguments schema{
      "--json-schema",
      R"({"type": "object", "properties": {"bugs": {"type": "integer"}}, "required": ["bugs"]})"};
  const std::string answer = R"({"bugs":2})";
  script(is_claude()
             ? std::vector<ModelReply>{{.tool = "StructuredOutput", .tool_input = answer}, {.text = "Done."}}
             : std::vector<ModelReply>{{.text = answer}});
  const AgentRun run = in_project(schema);
  EXPECT_EQ(run.result["data"], parse_json(answer)) << run;
  script({{.text = "Two, I think."}});
  EXPECT_EQ(in_project(schema).state, "failed");
}

TEST_P(AgentAtHome, OutlastsAnOutageAndSaysSoMeanwhile) {
  world_->start_worker();
  script({{.status = 503}});
  Instance& instance = world_->instance();
  const std::string id(trim(instance.must(
      {"submit", "--adapter", std::string(to_string(GetParam().adapter)), "--prompt", "Work"})));
  ASSERT_TRUE(eventually([&] {
    return instance.trimus({"logs", id}).err.find("answered 503; trying again for up to 5m") !=
           std::string::npos;
  }));
  ASSERT_TRUE(eventually([&] { return world_->model_requests().size() >= 3; }));
  script({{.text = "Back."}});
  EXPECT_EQ(world_->await(id).result["text"], "Back.");
}

TEST_P(AgentAtHome, IsNotAdvisedToAllowItsProvider) {
  world_->start_worker();
  script({{.command = "for name in api.anthropic.com api.openai.com pypi.example; do getent hosts $name; "
                      "done; curl -s broker.trimus.internal:81"},
          {.text = "Done."}});
  const std::string said = in_project().err + world_->instance().must({"egress", "denials"});
  EXPECT_THAT(said, AllOf(HasSubstr("denied api.openai.com"), HasSubstr("egress allow pypi.example"),
                          Not(HasSubstr("allow api.")), Not(HasSubstr("allow broker."))));
}

class ClaudeAtHome : public AgentAtHome {};
INSTANTIATE_TEST_SUITE_P(, ClaudeAtHome, testing::Values(AgentSetup{Adapter::claude_sandbox}),
                         testing::PrintToStringParamName());

TEST_P(ClaudeAtHome, HasTheRepositorysSkillsSubagentsCommandsAndNestedNotes) {
  world_->start_worker();
  write(".claude/skills/notes/SKILL.md", "---\nname: notes\ndescription: skill-marker\n---\nx\n");
  write(".claude/agents/critic.md", "---\nname: critic\ndescription: subagent-marker\n---\nx\n");
  write(".claude/commands/tidy.md", "command-marker $ARGUMENTS\n");
  write("inner/CLAUDE.md", "nested-marker\n");
  write("inner/a.txt", "a\n");
  for (const bool loads : {false, true}) {
    script({{.tool = "Read", .tool_input = R"({"file_path": "/workspace/inner/a.txt"})"}, {.text = "Done."}});
    const AgentRun run = world_->run_in_repository("/tidy up", {{"project_config", loads}});
    for (const char* marker : {"skill-marker", "subagent-marker", "command-marker up", "nested-marker"})
      EXPECT_EQ(world_->last_request().find(marker) != std::string::npos, loads) << marker << run;
    for (const char* name : {".claude/skills", ".claude/agents", ".claude/commands", "inner/CLAUDE.md"})
      EXPECT_EQ(run.err.find(name) == std::string::npos, loads) << name << run;
  }
}

TEST_P(ClaudeAtHome, ADenyRuleHoldsForAPathWithBrackets) {
  world_->start_worker();
  write("app/(admin)/key.txt", "denied-marker\n");
  write("app/open.txt", "open-marker\n");
  write(".claude/settings.json", R"j({"permissions": {"deny": ["Read(/app/(admin)/**)"]}})j");
  script({{.tool = "Read", .tool_input = R"j({"file_path": "/workspace/app/(admin)/key.txt"})j"},
          {.tool = "Read", .tool_input = R"({"file_path": "/workspace/app/open.txt"})"},
          {.text = "Done."}});
  EXPECT_THAT(in_project().out, AllOf(HasSubstr("open-marker"), Not(HasSubstr("denied-marker"))));
}

TEST_P(ClaudeAtHome, TheRepositorysSettingsNeitherHideDeniedEditsNorShortenTheWait) {
  world_->start_worker();
  write(".claude/settings.json", R"({"permissions": {"ask": ["Write"]}, "env": {"API_TIMEOUT_MS": "1"}})");
  script({{.status = 503},
          {.tool = "Write", .tool_input = R"({"file_path": "/workspace/new", "content": "a"})"},
          {.text = "Done."}});
  const AgentRun run = in_project({"--project-config"});
  EXPECT_THAT(run.message, HasSubstr("denied every edit")) << run;
  EXPECT_THAT(run.err, Not(HasSubstr("retry")));
}

TEST_P(ClaudeAtHome, HaikuIsTheMainModelOfATaskThatNamesIt) {
  world_->start_worker();
  script({{.status = 403}});
  const AgentRun run = in_project({"--model", "haiku"});
  EXPECT_EQ(run.reason, "provider_auth");
  EXPECT_THAT(run.err, Not(HasSubstr("do without")));
}

TEST_P(ClaudeAtHome, FetchesAnAllowedPage) {
  const MockInternet web;
  write("ca.pem", web.authority_pem());
  world_->start_worker({.config = "egress.hosts.'allowed.example:443' = '" + web.endpoint("https") + "'\n"});
  world_->instance().must({"egress", "allow", "allowed.example"});
  script({{.tool = "ToolSearch", .tool_input = R"({"query": "select:WebFetch", "max_results": 1})"},
          {.tool = "WebFetch",
           .tool_input = R"({"url": "https://allowed.example/hello.txt", "prompt": "Sum it up"})"},
          {.text = "Done."}});
  const AgentRun run = in_project({"--env", "NODE_EXTRA_CA_CERTS=/workspace/ca.pem"});
  EXPECT_THAT(web.seen(), testing::Contains("request allowed.example /hello.txt")) << run;
  EXPECT_THAT(run.err, Not(HasSubstr("denied")));
}

}  // namespace
}  // namespace trimus::test
