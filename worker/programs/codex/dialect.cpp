#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "shared/json/document.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "shared/text/utf8.h"
#include "worker/programs/codex/codex.h"
#include "worker/programs/codex/session.h"

namespace trimus::worker {
namespace {

constexpr const char* kKeyVariable = "TRIMUS_BROKER_KEY";
// The kernel takes 128 KiB for one argument.
constexpr std::size_t kMaxInstructions = 120 * kKiB;
constexpr std::size_t kMaxPromptCharacters = 1'048'576;  // codex's own limit.

// codex gives the provider's status only within its message.
Failure codex_failure(const std::string& message) {
  for (const std::string_view lead : {"unexpected status ", "last status: "}) {
    const std::size_t at = message.find(lead);
    if (at == std::string::npos) continue;
    int status = 0;
    std::from_chars(&message[at + lead.size()], &message[message.size()], status);
    return {reason_for_status(status), message};
  }
  const auto says = [&](const char* words) { return message.find(words) != std::string::npos; };
  if (says("usage limit") || says("Quota exceeded")) return {reason::kRateLimited, message};
  if (says("sign in again")) return {reason::kProviderAuth, message};
  if (says("stream disconnected") || says("high demand") || says("error sending request"))
    return {reason::kProviderUnavailable, message};
  return {reason::kAgentError, message};
}

// Its count of input includes what was cached.
Usage totals_of(const Field& usage) {
  Usage totals{.output_tokens = tokens_at(usage, "output_tokens"),
               .cache_read_tokens = tokens_at(usage, "cached_input_tokens"),
               .cache_write_tokens = tokens_at(usage, "cache_write_input_tokens")};
  const std::uint64_t input = tokens_at(usage, "input_tokens");
  totals.input_tokens = input - std::min(input, totals.cache_read_tokens + totals.cache_write_tokens);
  return totals;
}

void read_started_item(const Field& item, Transcript& transcript) {
  const std::string type = text_at(item, "type");
  if (type == "command_execution") transcript.tool_call("shell", text_at(item, "command"));
  if (type == "mcp_tool_call")
    transcript.tool_call(text_at(item, "tool"), to_text(item.section("arguments").json()));
}

void read_completed_item(const Field& item, Transcript& transcript, CliSummary& report) {
  const std::string type = text_at(item, "type");
  const std::string status = text_at(item, "status");
  if (type == "agent_message") {
    report.text = text_at(item, "text");
    transcript.say(*report.text);
  } else if (type == "command_execution") {
    transcript.tool_result(text_at(item, "aggregated_output"));
    const auto code = item.find("exit_code");
    if (code && code->json() != 0) transcript.tool_result("(exit code " + code->scalar_text() + ")");
    if (status == "declined") report.deny("shell");
  } else if (type == "file_change") {
    for (const Field& change : item.at("changes").items())
      transcript.tool_call(text_at(change, "kind"), text_at(change, "path"));
    if (status == "failed") transcript.tool_result("(failed)");
    if (status == "declined") report.deny("apply_patch");
  } else if (type == "web_search") {
    transcript.tool_call(type, text_at(item, "query"));
  } else if (type == "error") {
    transcript.warn(text_at(item, "message"));
  }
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

class Codex final : public Dialect {
 public:
  std::string_view sessions_directory() const override { return "sessions"; }
  std::string_view first_event() const override { return R"({"type":"thread.started")"; }
  std::string_view session_key() const override { return "thread_id"; }

  bool has_lost_session(std::string_view errors) const override {
    return errors.find("thread/resume") != errors.npos;
  }

  bool has_login(const Environment& worker) const override {
    std::error_code unreadable;
    return variable(worker, "CODEX_API_KEY") || fs::exists(codex_home(worker) / "auth.json", unreadable);
  }

  void check(const AgentOptions& options, const Vetted& /*vetted*/, bool has_broker) const override {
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

  void set_limits(const AgentOptions& options, const Vetted& /*vetted*/, const Environment& /*variables*/,
                  BrokerRequest& broker) const override {
    broker.model = options.model;
    broker.models = {.patterns = options.allowed_models, .cli_chooses = !options.model};
    if (options.model) broker.models.patterns.push_back(*options.model);
  }

  void invoke(const CliTurn& turn, Invocation& invocation, RunLog& log) const override {
    // Told that it cannot write, the model may not even try.
    if (is_read_only_by_default(turn))
      log.notice(fmt::format("codex may read here, but not edit; {}", how_to_allow_edits()));
    fit_prompt(turn, invocation.input, log);
    std::vector<std::string>& command = invocation.command;
    const auto set = [&](std::string_view key, std::string_view value) {
      command.push_back(fmt::format("--config={}={}", key, value));
    };
    // The mode is always given, since a resumed session would keep the one that it had.
    command.insert(command.end(),
                   {"exec", "--json", "--skip-git-repo-check", "--ignore-user-config", "--ignore-rules",
                    "--sandbox=" + (turn.vetted.bypass ? "danger-full-access"
                                                       : turn.vetted.mode.value_or("read-only"))});
    set("approval_policy", "never");
    for (const char* key :
         {"analytics.enabled", "features.plugins", "features.hooks", "features.unbounded_connection_retries"})
      set(key, "false");
    std::vector<std::string> roots;
    for (const Mount& volume : invocation.volumes) {
      if (volume.writable) roots.push_back(toml_string(volume.target.native()));
    }
    if (!roots.empty()) set("sandbox_workspace_write.writable_roots", "[" + join(roots, ",") + "]");
    command.insert(command.end(), turn.vetted.arguments.begin(), turn.vetted.arguments.end());
    if (turn.options.model) command.push_back("--model=" + *turn.options.model);
    if (turn.options.effort) set("model_reasoning_effort", toml_string(*turn.options.effort));
    if (turn.options.instructions) set("developer_instructions", toml_string(*turn.options.instructions));

    Environment& environment = invocation.environment;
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

  void read(const Field& event, Transcript& transcript, CliSummary& report) const override {
    const std::string type = text_at(event, "type");
    if (type == "thread.started" && !report.session) report.session = text_at(event, "thread_id");
    if (type == "item.started") read_started_item(event.at("item"), transcript);
    if (type == "item.completed") read_completed_item(event.at("item"), transcript, report);
    if (type == "error") transcript.warn(text_at(event, "message"));
    if (type == "turn.failed") report.failure = codex_failure(text_at(event.section("error"), "message"));
    if (type == "turn.completed") {
      report.succeeded = true;
      if (const auto usage = event.find("usage")) report.totals = totals_of(*usage);
    }
  }

  std::vector<std::string> denied_edits(const CliTurn& turn, const CliSummary& report, bool /*is_unchanged*/,
                                        const Environment& worker) const override {
    if (!is_read_only_by_default(turn) || !report.session) return {};
    const fs::path home = turn.broker ? turn.state_on_host : codex_home(worker);
    return tools_blocked_in_last_turn(home / sessions_directory(), *report.session);
  }

  std::string_view how_to_allow_edits() const override {
    return "use codex_sandbox, or put --sandbox=workspace-write in extra_args; for a task that is only to "
           "read, put --sandbox=read-only there";
  }
};

}  // namespace

const Dialect& codex_dialect() {
  static const Codex dialect;
  return dialect;
}

}  // namespace trimus::worker
