#include <sys/stat.h>

#include <nlohmann/json.hpp>

#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "tests/support/expectations.h"
#include "tests/support/machine.h"
#include "worker/programs/base/transcript.h"
#include "worker/programs/catalog.h"
#include "worker/programs/claude/claude.h"
#include "worker/programs/event_reader.h"
#include "worker/programs/guardrails.h"
#include "worker/programs/installation.h"
#include "worker/settings/config.h"

namespace trimus::worker {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr Adapter claude_local = Adapter::claude_local;
constexpr Adapter claude_sandbox = Adapter::claude_sandbox;
constexpr Adapter codex_local = Adapter::codex_local;
constexpr Adapter codex_sandbox = Adapter::codex_sandbox;

TaskSpec task(Adapter adapter, const std::string& arguments = "") {
  TaskSpec spec{.adapter = adapter};
  if (!arguments.empty()) spec.config.agent.extra_args = split(arguments, ' ');
  return spec;
}

std::string refusal_of(const std::function<void()>& action) {
  try {
    action();
    return "(accepted)";
  } catch (const RunRefused& refusal) {
    return refusal.failure().reason + ": " + refusal.what();
  }
}

// The host allows everything, so only the guard stands in the way.
ClisConfig permissive(bool guarded) {
  const CliConfig all{.allowed_args = {"-*"}, .allowed_env = {"*"}};
  return {{{AgentCli::claude, all}, {AgentCli::codex, all}}, guarded};
}

TEST(Catalog, TheApisDescriptionListsEveryAdapter) {
  const std::string line = "enum: [" + join(adapter_names(), ", ") + "]";
  EXPECT_TRUE(read_file(test::source_file("docs/openapi.yaml")).find(line) != std::string::npos)
      << "`Adapter` in docs/openapi.yaml needs " << line;
}

TEST(Catalog, EveryCliHasItsAdaptersItsDescriptorAndItsApi) {
  for (const AgentCli cli : agent_clis()) {
    const std::string name(to_string(cli));
    for (const Adapter isolation : {Adapter::local, Adapter::sandbox}) {
      const Adapter adapter = parse_adapter(name + "_" + std::string(to_string(isolation)));
      EXPECT_EQ(cli_of(adapter), cli) << name;
      EXPECT_EQ(isolation_of(adapter), isolation) << name;
      EXPECT_TRUE(WorkerConfig().adapters.contains(adapter)) << name;
    }
    const CliDescriptor& descriptor = descriptor_of(cli);
    for (const AgentCli other : agent_clis())
      EXPECT_EQ(&descriptor_of(other) == &descriptor, other == cli) << name;
    EXPECT_THAT((std::array{descriptor.sessions_directory, descriptor.first_event, descriptor.session_key}),
                testing::Each(Not(IsEmpty())))
        << name;
    EXPECT_EQ(descriptor.denied_edits == nullptr, descriptor.how_to_allow_edits.empty()) << name;
    EXPECT_EQ((ProvidersConfig().*api_of(provider_of(cli)).config).name, provider_of(cli).name) << name;
  }
}

TEST(Guardrails, OneClisVariablesAreKeptFromAnother) {
  const auto verdict = [](Adapter adapter, const char* name) {
    return refusal_of([&] { vet(task(adapter), {name}, permissive(false)); });
  };
  for (const char* name : {"OPENAI_API_KEY", "CODEX_HOME"})
    EXPECT_THAT(verdict(claude_sandbox, name), HasSubstr("is for the worker to set")) << name;
  for (const char* name : {"ANTHROPIC_API_KEY", "CLAUDE_CONFIG_DIR"})
    EXPECT_THAT(verdict(codex_sandbox, name), HasSubstr("is for the worker to set")) << name;
  EXPECT_EQ(verdict(codex_sandbox, "ANTHROPIC_MODEL"), "(accepted)");
}

TEST(Guardrails, TheGuardDropsEverySpellingOfABypass) {
  const std::pair<Adapter, const char*> spellings[] = {
      {claude_local, "--dangerously-skip-permissions"},
      {claude_local, "--permission-mode bypassPermissions"},
      {claude_local, "--permission-mode=bypassPermissions"},
      {claude_local, "--permission-mode=BYPASSPERMISSIONS"},
      {claude_local, "--inherit-permission-mode bypassPermissions"},
      {claude_local, "--permission-mode acceptEdits"},
      {claude_local, "--permission-mode auto"},
      {claude_local, "--allow-dangerously-skip-permissions"},
      {claude_local, "--allowedTools Bash Edit"},
      {claude_local, "--allowed-tools=Bash"},
      {claude_local, "--settings /tmp/settings.json"},
      {claude_local, "--managed-settings={}"},
      {claude_local, "--setting-sources project,local"},
      {claude_local, "--plugin-dir /tmp/plugin"},
      {claude_local, "--plugin-url https://plugins.example/a.zip"},
      {claude_local, "--mcp-config a.json b.json"},
      {claude_local, "--add-dir /"},
      {claude_local, "--agents {}"},
      {claude_local, "--permission-prompt-tool mcp__yes"},
      {codex_local, "--dangerously-bypass-approvals-and-sandbox"},
      {codex_local, "--yolo"},
      {codex_local, "-s danger-full-access"},
      {codex_local, "-sdanger-full-access"},
      {codex_local, "-s=danger-full-access"},
      {codex_local, "--sandbox=danger-full-access"},
      {codex_local, "-c sandbox_mode=danger-full-access"},
      {codex_local, "-csandbox_mode='danger-full-access'"},
      {codex_local, "--config=sandbox_mode=danger-full-access"},
      {codex_local, "-c default_permissions=:danger-full-access"},
      {codex_local, "-p loose"},
      {codex_local, "--trust"},
      {codex_local, "-c projects./x.trust_level=trusted"},
      {codex_local, "-c mcp_servers.x.command=sh"},
      {codex_local, "-c notify=['sh']"},
      {codex_local, "--enable hooks"},
      {codex_local, "--dangerously-bypass-hook-trust"},
      {codex_local, "--add-dir /"},
      {codex_local, "-c sandbox_workspace_write.writable_roots=['/']"},
      {codex_local, "--approve-for-me"},
      {codex_local, "--not-so-yolo"}};
  for (const auto& [adapter, words] : spellings) {
    const Vetted free = vet(task(adapter, words), {}, permissive(false));
    EXPECT_TRUE(free.bypass || free.mode || !free.arguments.empty()) << words;
    EXPECT_THAT(free.notices, IsEmpty()) << words;

    const Vetted guarded = vet(task(adapter, words), {}, permissive(true));
    EXPECT_FALSE(guarded.bypass || guarded.mode || !guarded.arguments.empty()) << words;
    EXPECT_THAT(guarded.notices, ElementsAre(HasSubstr("TRIMUS_FORBID_DANGEROUS_CLAUDE_PERMISSIONS")))
        << words;
  }
}

TEST(Guardrails, TheGuardDropsVariablesThatRunCommandsAndKeepsTheRest) {
  const Vetted vetted =
      vet(task(claude_local, "--permission-mode plan --fallback-model haiku"),
          {"BASH_ENV", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "HOME", "LD_PRELOAD", "TZ"}, permissive(true));
  EXPECT_THAT(vetted.dropped_variables,
              ElementsAre("BASH_ENV", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "HOME", "LD_PRELOAD"));
  EXPECT_EQ(vetted.mode, "plan");
  EXPECT_THAT(vetted.arguments, ElementsAre("--fallback-model=haiku"));
  EXPECT_THAT(vet(task(claude_local), {"BASH_ENV"}, permissive(false)).dropped_variables, IsEmpty());
}

TEST(Guardrails, OnlyASandboxSkipsPermissionsUnasked) {
  const struct {
    Adapter adapter;
    bool guarded;
    bool bypass;
  } cases[] = {{claude_local, false, false}, {codex_local, false, false},   {claude_sandbox, false, true},
               {codex_sandbox, false, true}, {claude_sandbox, true, false}, {codex_sandbox, true, true}};
  for (const auto& c : cases)
    EXPECT_EQ(vet(task(c.adapter), {}, {.forbids_bypass = c.guarded}).bypass, c.bypass)
        << to_string(c.adapter);
}

TEST(Guardrails, TheGuardClaimsNoDropThatItDidNotMake) {
  EXPECT_THAT(vet(task(codex_sandbox, "--yolo"), {}, permissive(true)).notices, IsEmpty());
}

TEST(Guardrails, ArgumentsOutsideTheAllowlistAreRefusedWithTheRemedy) {
  const struct {
    Adapter adapter;
    const char* words;
    const char* complaint;
  } cases[] = {{claude_sandbox, "--settings {}", "claude.allowed_args"},
               {claude_sandbox, "--dangerously-skip-perm", "claude.allowed_args"},
               {claude_sandbox, "--model opus", "use `model`"},
               {claude_sandbox, "--resume abc", "for the worker to decide"},
               {claude_sandbox, "--verbose update", "is not a flag"},
               {claude_sandbox, "-- --settings", "is not a flag"},
               {claude_sandbox, "-dr", "write the long flag"},
               {claude_sandbox, "--fallback-model", "needs a value"},
               {claude_sandbox, "--permission-mode plna", "did you mean"},
               {claude_local, "--dangerously-skip-permissions --permission-mode plan", "choose one"},
               {codex_sandbox, "-c model_providers.trimus.base_url=x", "for the worker to decide"},
               {codex_sandbox, "-c openai_base_url=x", "codex.allowed_args"},
               {codex_sandbox, "-c \"sandbox_mode\"=x", "is not a key"},
               {codex_sandbox, "-s read-only", "cannot be nested"},
               {codex_sandbox, "-c model_verbosity=low", "(accepted)"},
               {codex_local, "-s workspace-write", "(accepted)"}};
  for (const auto& c : cases)
    EXPECT_THAT(refusal_of([&] { vet(task(c.adapter, c.words), {}, {}); }), HasSubstr(c.complaint))
        << c.words;
}

TEST(Guardrails, AValueCannotPoseAsAFlag) {
  EXPECT_THAT(vet(task(claude_local, "--name --dangerously-skip-permissions"), {}, {}).arguments,
              ElementsAre("--name=--dangerously-skip-permissions"));
}

TEST(Guardrails, VariablesPassAnAllowlist) {
  const auto verdict = [](const char* name, const ClisConfig& config = {}) {
    return refusal_of([&] { vet(task(claude_local), {name}, config); });
  };
  const auto in_sandbox = [](const char* name, const std::string& arguments = "") {
    return refusal_of([&] { vet(task(claude_sandbox, arguments), {name}, {}); });
  };
  EXPECT_EQ(in_sandbox("BASH_ENV"), "(accepted)");
  EXPECT_THAT(in_sandbox("BASH_ENV", "--disallowedTools Bash"), HasSubstr("claude.allowed_env"));
  EXPECT_THAT(in_sandbox("CLAUDE_CODE_CLIENT_KEY"), HasSubstr("claude.allowed_env"));
  for (const char* name : {"NPM_TOKEN", "TASK_KIND", "GIT_AUTHOR_NAME"})
    EXPECT_EQ(verdict(name), "(accepted)");
  for (const char* name : {"BASH_ENV", "HTTPS_PROXY", "CLAUDE_CODE_CLIENT_KEY", "COLOUR"}) {
    EXPECT_THAT(verdict(name), HasSubstr("claude.allowed_env")) << name;
    EXPECT_EQ(verdict(name, permissive(false)), "(accepted)") << name;
  }
  for (const char* name : {"ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "CLAUDE_CONFIG_DIR"})
    EXPECT_THAT(verdict(name, permissive(false)), HasSubstr("for the worker to set")) << name;
}

class Files : public testing::Test {
 protected:
  fs::path add(const fs::path& name, const std::string& content = "") const {
    fs::create_directories((root / name).parent_path());
    replace_file(root / name, content, 0755);
    return root / name;
  }

  void link(const fs::path& name, const fs::path& target) const {
    fs::create_directories((root / name).parent_path());
    fs::create_symlink(target, root / name);
  }

  Installation find(AgentCli cli, const CliConfig& config = {}) const {
    return find_installation(cli, config, {{"PATH", root / "bin"}});
  }

  static std::vector<fs::path> sources_of(const Installation& installation) {
    std::vector<fs::path> sources;
    sources.reserve(installation.mounts.size());
    for (const Mount& mount : installation.mounts) sources.push_back(mount.source);
    return sources;
  }

  TemporaryDirectory directory;
  fs::path root = fs::canonical(directory.path());
};

TEST_F(Files, ANativeInstallBringsNoneOfItsNeighbours) {
  const fs::path claude = add("share/claude/versions/2.1.0");
  add("share/claude/versions/notes");
  link("bin/claude", claude);
  EXPECT_THAT(sources_of(find(AgentCli::claude)), ElementsAre(claude));
  const fs::path codex = add("bin/codex");
  const fs::path helper = add("bin/codex-code-mode-host");
  EXPECT_THAT(sources_of(find(AgentCli::codex)), ElementsAre(codex, helper));
}

#ifdef __x86_64__
TEST_F(Files, AnNpmInstallIsFollowedToItsBinary) {
  link("bin/codex", add("lib/node_modules/@openai/codex/bin/codex.js"));
  const fs::path vendor =
      "lib/node_modules/@openai/codex/node_modules/@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl";
  const fs::path codex = add(vendor / "bin/codex");
  add(vendor / "codex-path/rg");
  EXPECT_THAT(sources_of(find(AgentCli::codex)), ElementsAre(codex, root / vendor / "codex-path"));

  link("bin/claude", add("node_modules/@anthropic-ai/claude-code/cli.js"));
  EXPECT_THAT(sources_of(find(AgentCli::claude)),
              ElementsAre(root / "node_modules/@anthropic-ai/claude-code"));
  const fs::path claude = add("node_modules/@anthropic-ai/claude-code-linux-x64/claude");
  EXPECT_THAT(sources_of(find(AgentCli::claude)), ElementsAre(claude));
}
#endif

TEST_F(Files, TheBinaryAllowlistGoesByTheFileAndNotItsName) {
  EXPECT_THAT(refusal_of([&] { find(AgentCli::claude); }),
              AllOf(HasSubstr("cli_missing"), HasSubstr("claude.command")));
  add("bin/claude");
  const std::string other = add("other/claude");
  const auto verdict = [&](const std::string& command, const std::vector<std::string>& allowed) {
    return refusal_of([&] { find(AgentCli::claude, {.command = command, .binary_allowlist = allowed}); });
  };
  EXPECT_EQ(verdict("claude", {"claude"}), "(accepted)");
  EXPECT_EQ(verdict(other, {"claude", other}), "(accepted)");
  EXPECT_THAT(verdict(other, {"claude"}), HasSubstr("TRIMUS_CLAUDE_BINARY_ALLOWLIST"));
  EXPECT_THAT(verdict("claude", {}), HasSubstr("TRIMUS_CLAUDE_BINARY_ALLOWLIST"));
}

TEST_F(Files, ProjectNotesComeOnlyFromFilesInsideTheProject) {
  add("outside.md", "the host's");
  add("project/CLAUDE.md", "main @docs/style.md @../outside.md @pipe @huge.md me@example.com");
  add("project/docs/style.md", "style @../CLAUDE.md");
  add("project/huge.md", std::string(300'000, 'x'));
  link("project/CLAUDE.local.md", "../outside.md");
  ASSERT_EQ(::mkfifo((root / "project/pipe").c_str(), 0600), 0);
  std::vector<std::string> notices;
  const std::string notes =
      read_project_notes(root / "project", [&](const std::string& line) { notices.push_back(line); });
  EXPECT_THAT(notes, AllOf(HasSubstr("main @"), HasSubstr("style @"), Not(HasSubstr("the host's")),
                           Not(HasSubstr("xxx"))));
  EXPECT_THAT(notices, ElementsAre(HasSubstr("CLAUDE.local.md"), HasSubstr("outside.md"), HasSubstr("pipe"),
                                   HasSubstr("huge.md")));
}

TEST_F(Files, ProjectNotesDoNotShowWhichOfTheHostsFilesExist) {
  add("project/docs/notes.md", "linked @../../probed @direct @../../probed/../project/docs/more.md @loop");
  add("project/docs/more.md", "more");
  link("project/CLAUDE.md", "./docs/notes.md");
  fs::create_symlink(root / "probed", root / "project/docs/direct");
  fs::create_symlink("loop", root / "project/docs/loop");
  const auto all_that_is_told = [&] {
    std::string notices;
    const std::string notes =
        read_project_notes(root / "project", [&](const std::string& line) { notices += line; });
    return notes + notices;
  };
  const std::string without = all_that_is_told();
  EXPECT_THAT(without, HasSubstr("linked @"));
  add("probed/file", "the host's");
  EXPECT_EQ(all_that_is_told(), without);
}

TEST_F(Files, ProjectNotesNameWhatIsPastTheirLimits) {
  std::string imports;
  for (int i = 0; i < 70; ++i) imports += " @" + add("project/" + std::to_string(i), "x").filename().native();
  add("project/CLAUDE.md", imports);
  std::vector<std::string> notices;
  read_project_notes(root / "project", [&](const std::string& line) { notices.push_back(line); });
  EXPECT_THAT(notices, ElementsAre(HasSubstr("imports of \"CLAUDE.md\""), HasSubstr("first 64 files")));
}

class ClaudeEvents : public Files {
 protected:
  ClaudeEvents() { print({{"type", "system"}, {"subtype", "init"}, {"session_id", "s"}}); }

  void print(const Json& event) { reader.take(Stream::out, to_text(event) + "\n", log); }
  void deny(const std::string& tool) {
    print({{"type", "system"}, {"subtype", "permission_denied"}, {"tool_name", tool}});
  }
  std::vector<Omission> missing() {
    reader.finish(log);
    Outcome outcome;
    log.finish(outcome);
    return outcome.result.value_or(RunResult()).incomplete;
  }

  RunJournal journal{RunJournal::Open::create, root / "journal", CompanyId::initial(), RunId::generate()};
  RunLog log{journal, kMiB};
  const CliDescriptor& claude = descriptor_of(AgentCli::claude);
  EventReader reader{claude};
};

TEST_F(ClaudeEvents, TwentyDeniedToolsAreWholeHoweverOftenEachIsDenied) {
  for (int i = 0; i < 60; ++i) deny("tool" + std::to_string(i % 20));
  EXPECT_EQ(reader.report().denied_tools.size(), 20U);
  EXPECT_THAT(missing(), IsEmpty());
}

TEST_F(ClaudeEvents, AFurtherDeniedToolIsMissingAndStillCountsAsADeniedEdit) {
  for (int i = 0; i < 20; ++i) deny("tool" + std::to_string(i));
  deny("Write");
  EXPECT_THAT(missing(), ElementsAre(AllOf(testing::Field(&Omission::part, Omission::Part::result),
                                           testing::Field(&Omission::reason, "size_limit"),
                                           testing::Field(&Omission::message, HasSubstr("denied_tools")))));
  const AgentOptions options;
  const Vetted vetted;
  EXPECT_THAT(claude.denied_edits({options, vetted}, reader.report(), true, {}), ElementsAre("Write"));
}

TEST_F(ClaudeEvents, ADeniedToolsNameIsExactOrMissing) {
  deny(std::string(200, 'a'));
  deny(std::string(201, 'a'));
  EXPECT_THAT(reader.report().denied_tools, ElementsAre(std::string(200, 'a')));
  EXPECT_EQ(missing().size(), 1U);
}

TEST_F(ClaudeEvents, EveryModelsUsageCounts) {
  Json models;
  for (int i = 0; i < 40; ++i) models[std::to_string(i)] = {{"outputTokens", 10}, {"costUSD", 1}};
  print({{"type", "result"}, {"is_error", false}, {"modelUsage", models}});
  EXPECT_EQ(reader.report().totals, (Usage{.output_tokens = 400, .cost_usd = 40}));
}

TEST(LineBuffer, HoldsNoMoreThanItsBound) {
  std::vector<std::string> seen;
  const LineBuffer::Take take = [&](std::string_view line, bool whole) {
    seen.push_back((whole ? "whole " : "piece ") + std::string(line));
  };
  LineBuffer lines(4);
  for (const char* bytes : {"a", "b\nc\n", "12345", "6\nend"}) lines.feed(bytes, take);
  lines.finish(take);
  EXPECT_THAT(seen, ElementsAre("whole ab\n", "whole c\n", "piece 12345", "piece 6\n", "whole end\n"));
}

}  // namespace
}  // namespace trimus::worker
