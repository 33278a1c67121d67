#include "worker/programs/claude/claude.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/os/files.h"
#include "shared/text/strings.h"

namespace trimus::worker {
namespace {

using enum Power;

constexpr Flag kClaudeFlags[] = {
    {"--disallowedTools --disallowed-tools", Takes::several, harmless},
    {"--fallback-model", Takes::one, harmless},
    {"--system-prompt", Takes::one, harmless},
    {"--json-schema", Takes::one, harmless},
    {"--autocompact", Takes::one, harmless},
    {"--betas", Takes::several, harmless},
    {"--name -n", Takes::one, harmless},
    {"--verbose", Takes::nothing, harmless},
    {"--include-partial-messages", Takes::nothing, harmless},
    {"--forward-subagent-text", Takes::nothing, harmless},
    {"--exclude-dynamic-system-prompt-sections", Takes::nothing, harmless},
    {"--dangerously-skip-permissions", Takes::nothing, bypass},
    {"--permission-mode --inherit-permission-mode", Takes::one, mode},
    {"--allow-dangerously-skip-permissions", Takes::nothing, grant},
    {"--allowedTools --allowed-tools", Takes::several, grant},
    {"--add-dir", Takes::several, escape},
    {"--settings", Takes::one, escape},
    {"--managed-settings", Takes::one, escape},
    {"--setting-sources", Takes::one, escape},
    {"--mcp-config", Takes::several, escape},
    {"--plugin-dir", Takes::one, escape},
    {"--plugin-url", Takes::one, escape},
    {"--permission-prompt-tool", Takes::one, escape},
    {"--agents", Takes::one, escape},
    {"--model", Takes::one, reserved, "model"},
    {"--effort", Takes::one, reserved, "effort"},
    {"--max-turns", Takes::one, reserved, "max_turns"},
    {"--max-budget-usd", Takes::one, reserved, "max_budget_usd"},
    {"--tools", Takes::several, reserved, "allowed_tools"},
    {"--append-system-prompt --append-system-prompt-file", Takes::one, reserved, "instructions"},
    {"--print -p --output-format --input-format --resume -r --continue -c --session-id --fork-session "
     "--no-session-persistence",
     Takes::several, reserved},
};

constexpr Mode kClaudeModes[] = {
    {"default", harmless},  {"manual", harmless}, {"dontAsk", harmless},         {"plan", harmless},
    {"acceptEdits", grant}, {"auto", grant},      {"bypassPermissions", bypass},
};

// Each makes claude use a credential or a provider of its own.
constexpr const char* kLoginVariables[] = {"ANTHROPIC_API_KEY",       "ANTHROPIC_AUTH_TOKEN",
                                           "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_BEDROCK",
                                           "CLAUDE_CODE_USE_VERTEX",  "CLAUDE_CODE_USE_FOUNDRY"};

bool has_claude_login(const Environment& worker) {
  const fs::path home = variable(worker, "HOME").value_or("/nonexistent");
  const auto chosen = variable(worker, "CLAUDE_CONFIG_DIR");
  std::error_code unreadable;
  return std::ranges::any_of(kLoginVariables,
                             [&](const char* name) { return variable(worker, name).has_value(); }) ||
         fs::exists(fs::path(chosen.value_or(home / ".claude")) / ".credentials.json", unreadable) ||
         fs::exists(fs::path(chosen.value_or(home)) / ".claude.json", unreadable);
}

void check_claude_options(const AgentOptions& options, const Vetted& vetted, bool /*has_broker*/) {
  // Given any other, claude warns and goes on.
  const std::vector<std::string> efforts{"low", "medium", "high", "xhigh", "max"};
  if (options.effort && std::ranges::find(efforts, *options.effort) == efforts.end()) {
    refuse_setting("effort", fmt::format("claude has no {}; {}", quote(*options.effort),
                                         suggest(*options.effort, efforts)));
  }
  for (const std::string& rule : options.allowed_tools.value_or(std::vector<std::string>())) {
    if (vetted.bypass && rule.find('(') != std::string::npos) {
      refuse_setting("allowed_tools", quote(rule) +
                                          " is a permission rule, and the task also asks to skip "
                                          "permissions; leave one out");
    }
  }
}

void add_permissions(const CliTurn& turn, Launch& launch) {
  const auto& rules = turn.options.allowed_tools;
  const std::string mode =
      turn.vetted.bypass ? "bypassPermissions" : turn.vetted.mode.value_or(rules ? "dontAsk" : "default");
  launch.command.push_back("--permission-mode=" + mode);
  if (turn.vetted.bypass) launch.environment["IS_SANDBOX"] = "1";  // Or it refuses, as root.
  if (!rules) return;
  // --allowedTools only grants. It is --tools that takes the others away.
  std::vector<std::string> tools;
  for (const std::string& rule : *rules) {
    tools.push_back(rule.substr(0, rule.find('(')));
    if (turn.vetted.may_preapprove) launch.command.push_back("--allowedTools=" + rule);
  }
  launch.command.push_back("--tools=" + join(tools, ","));
}

// Unlike --add-dir, this grants the files and loads no configuration from among them.
void allow_volumes(Launch& launch) {
  if (launch.volumes.empty()) return;
  Json permissions;
  for (const Mount& volume : launch.volumes)
    permissions["additionalDirectories"].push_back(volume.target.native());
  launch.command.push_back("--settings=" + to_text({{"permissions", permissions}}));
}

void add_system_prompt(const CliTurn& turn, Launch& launch, RunLog& log) {
  std::string text = turn.options.instructions.value_or("");
  if (!turn.project_on_host.empty())
    text += read_project_notes(turn.project_on_host, [&](const std::string& line) { log.notice(line); });
  if (text.empty()) return;
  launch.command.push_back("--append-system-prompt-file=" + turn.add_file("instructions.md", text).native());
}

void use_broker(const BrokerAccess& broker, const fs::path& state, Environment& environment) {
  for (const char* name : kLoginVariables) environment[name] = "";
  const char* carrier = "ANTHROPIC_API_KEY";
  if (broker.kind == Credential::Kind::bearer_token) carrier = "ANTHROPIC_AUTH_TOKEN";
  if (broker.kind == Credential::Kind::oauth_token) carrier = "CLAUDE_CODE_OAUTH_TOKEN";
  environment[carrier] = broker.placeholder_key;
  environment["ANTHROPIC_BASE_URL"] = broker.url;
  environment["CLAUDE_CONFIG_DIR"] = state;
}

void invoke_claude(const CliTurn& turn, Launch& launch, std::string& prompt, RunLog& log) {
  std::vector<std::string>& command = launch.command;
  command.insert(command.end(), {"--print", "--output-format=stream-json", "--verbose",
                                 "--setting-sources=", "--strict-mcp-config", "--disable-slash-commands"});
  allow_volumes(launch);
  command.insert(command.end(), turn.vetted.arguments.begin(), turn.vetted.arguments.end());
  const auto add = [&](const char* flag, const auto& value) {
    if (value) command.push_back(fmt::format("{}={}", flag, *value));
  };
  add("--model", turn.options.model);
  add("--effort", turn.options.effort);
  add("--max-turns", turn.options.max_turns);
  add("--resume", turn.session);
  add_permissions(turn, launch);
  add_system_prompt(turn, launch, log);

  Environment& environment = launch.environment;
  environment["CLAUDE_CODE_DISABLE_FILE_MENTIONS"] = "1";
  environment.emplace("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
  // With its own ten, a refused login takes three minutes to fail. A broker ends the run sooner itself.
  if (!turn.broker) environment.emplace("CLAUDE_CODE_MAX_RETRIES", "3");
  if (turn.broker) use_broker(*turn.broker, turn.state, environment);
  // Even with slash commands off, claude would run "/usage" itself and report success.
  if (trim(prompt).starts_with('/')) prompt.insert(0, "The request:\n");
}

}  // namespace

const CliDescriptor& claude_descriptor() {
  static const CliDescriptor descriptor{
      .layout = {.npm_package = "@anthropic-ai/claude-code", .npm_binaries = {"claude"}},
      .arguments = {.flags = kClaudeFlags, .modes = kClaudeModes},
      .variables = {.state_directory = "CLAUDE_CONFIG_DIR",
                    .reserved = "ANTHROPIC_BASE_URL ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN "
                                "CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CODE_USE_* CLAUDE_CODE_DISABLE_FILE_MENTIONS",
                    .escaping = "CLAUDE_CONFIG_DIR IS_SANDBOX CLAUDE_ENV_FILE CLAUDE_CODE_SHELL*",
                    .own = "ANTHROPIC_* CLAUDE*"},
      .sessions_directory = "projects",
      .first_event = R"({"type":"system")",
      .session_key = "session_id",
      .check = check_claude_options,
      .invoke = invoke_claude,
      .read_event = read_claude_event,
      .has_login = has_claude_login,
      .set_limits = set_claude_limits,
      .denied_edits = edits_denied_to_claude,
      .how_to_allow_edits =
          "use claude_sandbox, or approve tools with allowed_tools or dangerously_skip_permissions; for a "
          "task that is only to read, leave the other tools out of allowed_tools"};
  return descriptor;
}

}  // namespace trimus::worker
