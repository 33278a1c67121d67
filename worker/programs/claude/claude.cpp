#include "worker/programs/claude/claude.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/os/files.h"
#include "shared/text/strings.h"

namespace trimus::worker {
namespace {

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

// A host can also let a task ask for this with claude's own flag.
bool loads_project(const CliTurn& turn) {
  const std::string sources =
      turn.vetted.value_of("--setting-sources").value_or(turn.options.project_config ? "project" : "");
  return sources.find("project") != std::string::npos;
}

// In --settings, a path that starts with one slash is not the workspace's. One that starts with two is
// absolute.
std::string anchored_at(const fs::path& workspace, std::string rule) {
  const std::size_t open = rule.find('(');
  const std::string_view path = std::string_view(rule).substr(open + 1);
  if (is_among("Read Edit Write NotebookEdit Glob Grep", rule.substr(0, open)) && path.starts_with('/') &&
      !path.starts_with("//"))
    rule.insert(open + 1, "/" + workspace.native());
  return rule;
}

void deny_what_the_project_denies(const CliTurn& turn, const ProjectFiles& project, Json& settings,
                                  Launch& launch) {
  for (const std::string& rule : read_deny_rules(project)) {
    // Only the flag starts a path such as /docs at the workspace, but it ends a rule at the first ")".
    if (rule.find(')') < rule.size() - 1) {
      settings["permissions"]["deny"].push_back(anchored_at(turn.project, rule));
    } else {
      launch.command.push_back("--disallowedTools=" + rule);
    }
  }
}

void choose_settings(const CliTurn& turn, Launch& launch, RunLog& log) {
  std::vector<std::string>& command = launch.command;
  Json settings = Json::object();  // claude takes only the last --settings.
  if (turn.options.project_config) {
    command.emplace_back("--setting-sources=project,local");
    settings["sandbox"]["enabled"] = false;  // Its own cannot start within the worker's.
  } else {
    command.insert(command.end(), {"--setting-sources=", "--strict-mcp-config"});
  }
  if (!loads_project(turn)) {
    command.emplace_back("--disable-slash-commands");
    // With permissions bypassed, it would have git scan the tree around each command. Only hooks need that.
    settings["bashEditDiffEnabled"] = false;
  }
  if (!turn.project_on_host.empty()) {
    const ProjectFiles project(turn.project_on_host);
    deny_what_the_project_denies(turn, project, settings, launch);
    if (!loads_project(turn)) name_left_out(AgentCli::claude, claude_config_in(project), log);
  }
  // Unlike --add-dir, this grants the files and loads no configuration from among them.
  for (const Mount& volume : launch.volumes)
    settings["permissions"]["additionalDirectories"].push_back(volume.target.native());
  // It would ask its maker's host whether a name is safe. In a sandbox, the allowlist decides that.
  if (launch.broker_port) settings["skipWebFetchPreflight"] = true;
  if (turn.broker) {
    // The broker keeps the provider's timeout. A repository's `env` would override the variables alone.
    for (const char* name : {"API_TIMEOUT_MS", "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS",
                             "CLAUDE_STREAM_IDLE_TIMEOUT_MS", "CLAUDE_BYTE_STREAM_IDLE_TIMEOUT_MS"})
      settings["env"][name] = launch.environment[name] = std::to_string(turn.broker->longest_silence.count());
  }
  if (!settings.empty()) command.push_back("--settings=" + to_text(settings));
}

void add_system_prompt(const CliTurn& turn, Launch& launch, RunLog& log) {
  std::string text = turn.options.instructions.value_or("");
  if (!turn.project_on_host.empty() && !loads_project(turn))
    text += read_project_notes(turn.project_on_host, [&](const std::string& line) { log.notice(line); });
  if (text.empty()) return;
  launch.command.push_back("--append-system-prompt-file=" + turn.add_file("instructions.md", text).native());
}

// Even with slash commands off, claude would run "/usage" itself and report success.
void keep_prompt_plain(const CliTurn& turn, std::string& prompt) {
  if (!trim(prompt).starts_with('/')) return;
  if (loads_project(turn) && !turn.project_on_host.empty() &&
      calls_project_command(ProjectFiles(turn.project_on_host), prompt))
    return;
  prompt.insert(0, "The request:\n");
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

void add_pictures(const std::vector<Picture>& pictures, Launch& launch, std::string& prompt) {
  if (pictures.empty()) return;
  Json content;
  for (const Picture& picture : pictures) {
    content.push_back(
        {{"type", "image"},
         {"source",
          {{"type", "base64"}, {"media_type", "image/" + picture.format}, {"data", picture.base64}}}});
  }
  content.push_back({{"type", "text"}, {"text", prompt}});
  prompt = to_text({{"type", "user"}, {"message", {{"role", "user"}, {"content", content}}}}) + "\n";
  launch.command.emplace_back("--input-format=stream-json");
}

void invoke_claude(const CliTurn& turn, Launch& launch, std::string& prompt, RunLog& log) {
  std::vector<std::string>& command = launch.command;
  command.insert(command.end(), {"--print", "--output-format=stream-json", "--verbose"});
  choose_settings(turn, launch, log);
  command.insert(command.end(), turn.vetted.arguments.begin(), turn.vetted.arguments.end());
  const auto add = [&](const char* flag, const auto& value) {
    if (value) command.push_back(fmt::format("{}={}", flag, *value));
  };
  add("--model", turn.options.model);
  add("--effort", turn.options.effort);
  add("--max-turns", turn.options.max_turns);
  add("--json-schema", turn.options.json_schema);
  add("--resume", turn.session);
  add_permissions(turn, launch);
  add_system_prompt(turn, launch, log);

  Environment& environment = launch.environment;
  environment["CLAUDE_CODE_DISABLE_FILE_MENTIONS"] = "1";
  environment.emplace("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
  // With its own ten, a refused login takes three minutes to fail. A broker ends the run sooner itself.
  if (!turn.broker) environment.emplace("CLAUDE_CODE_MAX_RETRIES", "3");
  if (turn.broker) use_broker(*turn.broker, turn.state, environment);
  // With this, no file of settings can change the provider's address, its key or the proxy.
  if (turn.broker && loads_project(turn)) environment["CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST"] = "1";
  keep_prompt_plain(turn, prompt);
  add_pictures(turn.pictures, launch, prompt);
}

std::optional<std::string> structured_answer_of_claude(const CliTurn& /*turn*/, const CliSummary& report) {
  return report.data;
}

}  // namespace

const CliDescriptor& claude_descriptor() {
  static const CliDescriptor descriptor{
      .rules = claude_rules(),
      .layout = {.npm_package = "@anthropic-ai/claude-code", .npm_binaries = {"claude"}},
      .sessions_directory = "projects",
      .first_event = R"({"type":"system")",
      .session_key = "session_id",
      .invoke = invoke_claude,
      .read_event = read_claude_event,
      .has_login = has_claude_login,
      .set_limits = set_claude_limits,
      .denied_edits = edits_denied_to_claude,
      .structured_answer = structured_answer_of_claude,
      .how_to_allow_edits =
          "use claude_sandbox, or approve tools with allowed_tools or dangerously_skip_permissions, and see "
          "what the repository's .claude/settings.json denies; for a "
          "task that is only to read, leave the other tools out of allowed_tools"};
  return descriptor;
}

}  // namespace trimus::worker
