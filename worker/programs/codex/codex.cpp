#include "worker/programs/codex/codex.h"

#include <fmt/core.h>

#include "shared/json/document.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "shared/text/utf8.h"

namespace trimus::worker {
namespace {

using enum Power;

constexpr const char* kKeyVariable = "TRIMUS_BROKER_KEY";
// The kernel takes 128 KiB for one argument.
constexpr std::size_t kMaxInstructions = 120 * kKiB;
constexpr std::size_t kMaxPromptCharacters = 1'048'576;  // codex's own limit.
constexpr const char* kSessions = "sessions";
constexpr const char* kHowToAllowEdits =
    "use codex_sandbox, or put --sandbox=workspace-write in extra_args; for a task that is only to "
    "read, put --sandbox=read-only there";

#ifdef __aarch64__
constexpr const char* kRustTarget = "aarch64-unknown-linux-musl";
#else
constexpr const char* kRustTarget = "x86_64-unknown-linux-musl";
#endif

constexpr Flag kCodexFlags[] = {
    {"--config -c", Takes::one, unknown},
    {"--enable", Takes::one, unknown},
    {"--disable", Takes::one, unknown},
    {"--dangerously-bypass-approvals-and-sandbox --yolo", Takes::nothing, bypass},
    {"--sandbox -s", Takes::one, mode},
    {"--profile -p", Takes::one, escape},
    {"--add-dir", Takes::one, escape},
    {"--cd -C", Takes::one, escape},
    {"--trust", Takes::nothing, escape},
    {"--dangerously-bypass-hook-trust", Takes::nothing, escape},
    {"--approve-for-me --not-so-yolo", Takes::nothing, escape},
    {"--output-last-message -o", Takes::one, escape},
    {"--model -m", Takes::one, reserved, "model"},
    {"--json --skip-git-repo-check --ephemeral --oss --local-provider --last", Takes::several, reserved},
};

// By the first part of the key.
constexpr Flag kCodexOverrides[] = {
    {"model_reasoning_summary model_verbosity model_context_window model_auto_compact_token_limit "
     "project_doc_max_bytes tool_output_token_limit",
     Takes::one, harmless},
    {"sandbox_mode", Takes::one, mode},
    {"default_permissions permissions sandbox_workspace_write approval_policy approvals_reviewer projects "
     "profile profiles mcp_servers notify hooks features shell_environment_policy",
     Takes::one, escape},
    {"model", Takes::one, reserved, "model"},
    {"model_reasoning_effort", Takes::one, reserved, "effort"},
    {"developer_instructions", Takes::one, reserved, "instructions"},
    {"model_provider model_providers", Takes::one, reserved},
};

constexpr Mode kCodexModes[] = {
    {"read-only", harmless}, {"workspace-write", harmless}, {"danger-full-access", bypass}};

// codex's three ways to override its configuration become one.
Argument as_override(const Argument& flag) {
  const std::string text = flag.name == "--config"
                               ? *flag.value
                               : "features." + *flag.value + (flag.name == "--enable" ? "=true" : "=false");
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos) throw InvalidInput("-c takes KEY=VALUE, not " + quote(text));
  const std::string key(trim(text.substr(0, equals)));
  const std::string table = key.substr(0, key.find('.'));
  if (table.empty() ||
      table.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    throw InvalidInput(quote(key) + " is not a key of codex's configuration");
  }
  Argument argument{.name = "-c " + key,
                    .value = std::string(trim(text.substr(equals + 1))),
                    .spelling = "--config=" + key};
  if (const Flag* known = find_flag(kCodexOverrides, table)) {
    argument.power = known->power;
    argument.instead = known->instead;
  }
  if (argument.power == mode) std::erase_if(*argument.value, [](char c) { return c == '"' || c == '\''; });
  return argument;
}

// Without its helpers codex runs, and exits with 0, but every tool call fails.
CliFiles codex_files(const fs::path& program) {
  const fs::path directory = program.parent_path();
  const fs::path inner = directory.filename();
  CliFiles files{.root = directory.parent_path(),
                 .helpers = {inner / "codex-code-mode-host", inner / "codex-exec-server",
                             "codex-package.json", "codex-resources", "codex-path"}};
  if (files.root.filename() == kRustTarget) files.helpers.emplace_back("path");
  return files;
}

// codex refuses a long prompt, but takes any length of the user's standing instructions.
void fit_prompt(const CliTurn& turn, std::string& prompt, RunLog& log) {
  // Beside the state directory, so no confined run can touch it. Without it in a later turn, codex would tell
  // the model that the request no longer applies.
  const fs::path kept = turn.state_on_host.parent_path() / "request.md";
  if (count_characters(prompt) <= kMaxPromptCharacters) {
    if (fs::exists(kept)) turn.add_file("AGENTS.md", read_file(kept, fs::file_size(kept)));
    return;
  }
  const std::string limit = fmt::format("codex takes a prompt of up to {} characters", kMaxPromptCharacters);
  if (!turn.broker) {
    throw RunRefused({reason::kRefusedByHost, "prompt: with the host's login, " + limit +
                                                  "; send the rest as a file in the workspace"});
  }
  const std::string request = "<request>\n" + prompt + "\n</request>\n";
  replace_file(kept, request);
  turn.add_file("AGENTS.md", request);
  prompt = "Carry out the request that stands between <request> and </request> in the latest instructions.";
  log.notice(limit + ", so this one is given to it, whole, as the user's instructions");
}

fs::path codex_home(const Environment& worker) {
  const fs::path home = variable(worker, "HOME").value_or("/nonexistent");
  return variable(worker, "CODEX_HOME").value_or(home / ".codex");
}

bool is_read_only_by_default(const CliTurn& turn) { return !turn.vetted.bypass && !turn.vetted.mode; }

bool has_codex_login(const Environment& worker) {
  std::error_code unreadable;
  return variable(worker, "CODEX_API_KEY") || fs::exists(codex_home(worker) / "auth.json", unreadable);
}

void check_codex_options(const AgentOptions& options, const Vetted& /*vetted*/, bool has_broker) {
  if (options.allowed_tools) {
    refuse_setting("allowed_tools",
                   "codex cannot be limited to some of its tools; leave it out, or use claude");
  }
  if (options.instructions && toml_string(*options.instructions).size() > kMaxInstructions) {
    refuse_setting("instructions",
                   "codex takes up to " + format_size(kMaxInstructions) + "; move the rest to the prompt");
  }
  if (!has_broker && options.max_turns) {
    refuse_setting(
        "max_turns",
        "codex has no such limit, and with the host's login the worker cannot count for it; leave it "
        "out, or give a key with `trimus secret set OPENAI_API_KEY`");
  }
}

void invoke_codex(const CliTurn& turn, Launch& launch, std::string& prompt, RunLog& log) {
  // Told that it cannot write, the model may not even try.
  if (is_read_only_by_default(turn))
    log.notice(fmt::format("codex may read here, but not edit; {}", kHowToAllowEdits));
  fit_prompt(turn, prompt, log);
  std::vector<std::string>& command = launch.command;
  const auto set = [&](std::string_view key, std::string_view value) {
    command.push_back(fmt::format("--config={}={}", key, value));
  };
  // The mode is always given, since a resumed session would keep the one that it had.
  command.insert(
      command.end(),
      {"exec", "--json", "--skip-git-repo-check", "--ignore-user-config", "--ignore-rules",
       "--sandbox=" + (turn.vetted.bypass ? "danger-full-access" : turn.vetted.mode.value_or("read-only"))});
  set("approval_policy", "never");
  for (const char* key :
       {"analytics.enabled", "features.plugins", "features.hooks", "features.unbounded_connection_retries"})
    set(key, "false");
  std::vector<std::string> roots;
  for (const Mount& volume : launch.volumes) {
    if (volume.writable) roots.push_back(toml_string(volume.target.native()));
  }
  if (!roots.empty()) set("sandbox_workspace_write.writable_roots", "[" + join(roots, ",") + "]");
  command.insert(command.end(), turn.vetted.arguments.begin(), turn.vetted.arguments.end());
  if (turn.options.model) command.push_back("--model=" + *turn.options.model);
  if (turn.options.effort) set("model_reasoning_effort", toml_string(*turn.options.effort));
  if (turn.options.instructions) set("developer_instructions", toml_string(*turn.options.instructions));

  Environment& environment = launch.environment;
  environment.emplace("TOKIO_WORKER_THREADS", "2");  // One for each core would use up pids_limit.
  if (turn.broker) {
    set("model_provider", "trimus");
    set("model_providers.trimus.name", "trimus");
    set("model_providers.trimus.base_url", toml_string(turn.broker->url + "/v1"));
    set("model_providers.trimus.env_key", kKeyVariable);
    environment[kKeyVariable] = turn.broker->placeholder_key;
    environment["CODEX_API_KEY"] = "";
    environment["CODEX_HOME"] = turn.state;
  }
  if (turn.session) command.insert(command.end(), {"resume", *turn.session});
  command.emplace_back("-");
}

std::vector<std::string> edits_denied_to_codex(const CliTurn& turn, const CliSummary& report,
                                               bool /*is_unchanged*/, const Environment& worker) {
  if (!is_read_only_by_default(turn) || !report.session) return {};
  const fs::path home = turn.broker ? turn.state_on_host : codex_home(worker);
  return tools_blocked_in_last_turn(home / kSessions, *report.session);
}

}  // namespace

const CliDescriptor& codex_descriptor() {
  static const fs::path vendor = fs::path("vendor") / kRustTarget;
  static const CliDescriptor descriptor{
      .layout = {.npm_package = "@openai/codex",
                 .npm_binaries = {vendor / "bin/codex", vendor / "codex/codex"},
                 .files = codex_files},
      .arguments = {.flags = kCodexFlags, .modes = kCodexModes, .interpret = as_override},
      .variables = {.state_directory = "CODEX_HOME",
                    .reserved = "OPENAI_API_KEY OPENAI_BASE_URL CODEX_API_KEY TRIMUS_BROKER_KEY",
                    .escaping = "CODEX_HOME",
                    .own = "OPENAI_* CODEX_*",
                    .key = "CODEX_API_KEY"},
      .sessions_directory = kSessions,
      .first_event = R"({"type":"thread.started")",
      .session_key = "thread_id",
      .check = check_codex_options,
      .invoke = invoke_codex,
      .read_event = read_codex_event,
      .has_own_sandbox = true,
      .lost_session_error = "thread/resume",
      .has_login = has_codex_login,
      .denied_edits = edits_denied_to_codex,
      .how_to_allow_edits = kHowToAllowEdits};
  return descriptor;
}

}  // namespace trimus::worker
