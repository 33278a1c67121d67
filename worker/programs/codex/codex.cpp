#include "worker/programs/codex/codex.h"

#include <fmt/core.h>

#include "shared/json/document.h"
#include "shared/os/files.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "shared/text/utf8.h"

namespace trimus::worker {
namespace {

constexpr const char* kKeyVariable = "TRIMUS_BROKER_KEY";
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

void check_codex_for_host_login(const AgentOptions& options) {
  if (options.max_turns) {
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
      {"exec", "--json", "--skip-git-repo-check",
       "--sandbox=" + (turn.vetted.bypass ? "danger-full-access" : turn.vetted.mode.value_or("read-only"))});
  choose_codex_config(turn, launch, log);
  set("approval_policy", "never");
  for (const char* key : {"analytics.enabled", "features.plugins", "features.unbounded_connection_retries"})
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
  if (turn.options.json_schema)
    command.push_back("--output-schema=" + turn.add_file("schema.json", *turn.options.json_schema).native());

  Environment& environment = launch.environment;
  environment.emplace("TOKIO_WORKER_THREADS", "2");  // One for each core would use up pids_limit.
  if (turn.broker) {
    set("model_provider", "trimus");
    set("model_providers.trimus.name", "trimus");
    set("model_providers.trimus.base_url", toml_string(turn.broker->url + "/v1"));
    set("model_providers.trimus.env_key", kKeyVariable);
    set("model_providers.trimus.stream_idle_timeout_ms",
        std::to_string(turn.broker->longest_silence.count()));
    environment[kKeyVariable] = turn.broker->placeholder_key;
    environment["CODEX_API_KEY"] = "";
    environment["CODEX_HOME"] = turn.state;
  }
  if (turn.session) command.insert(command.end(), {"resume", *turn.session});
  for (std::size_t i = 0; i < turn.pictures.size(); ++i) {
    const std::string name = fmt::format("picture-{}.{}", i + 1, turn.pictures[i].format);
    command.push_back("--image=" + turn.add_file(name, from_base64(turn.pictures[i].base64)).native());
  }
  command.emplace_back("-");
}

// The provider holds the last message itself to the schema.
std::optional<std::string> structured_answer_of_codex(const CliTurn& turn, const CliSummary& report) {
  if (!turn.options.json_schema && !turn.vetted.value_of("--output-schema")) return std::nullopt;
  return report.text;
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
      .rules = codex_rules(),
      .layout = {.npm_package = "@openai/codex",
                 .npm_binaries = {vendor / "bin/codex", vendor / "codex/codex"},
                 .files = codex_files},
      .sessions_directory = kSessions,
      .first_event = R"({"type":"thread.started")",
      .session_key = "thread_id",
      .invoke = invoke_codex,
      .read_event = read_codex_event,
      .lost_session_error = "thread/resume",
      .has_login = has_codex_login,
      .check_for_host_login = check_codex_for_host_login,
      .denied_edits = edits_denied_to_codex,
      .structured_answer = structured_answer_of_codex,
      .how_to_allow_edits = kHowToAllowEdits};
  return descriptor;
}

}  // namespace trimus::worker
