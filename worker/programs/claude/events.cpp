#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/text/strings.h"
#include "worker/programs/claude/claude.h"

namespace trimus::worker {
namespace {

bool can_edit(std::string_view tool) {
  return tool == "Edit" || tool == "Write" || tool == "NotebookEdit" || tool == "Bash";
}

void note_edits(const Field& block, CliSummary& report) {
  constexpr std::size_t kMostOpen = 1000;
  constexpr std::size_t kLongestId = 128;
  const std::string type = text_at(block, "type");
  if (type == "tool_use" && can_edit(text_at(block, "name")) && report.open_edits.size() < kMostOpen)
    report.open_edits[text_at(block, "id").substr(0, kLongestId)] = text_at(block, "name");
  if (type != "tool_result") return;
  const auto call = report.open_edits.extract(text_at(block, "tool_use_id").substr(0, kLongestId));
  const auto failed = block.find("is_error");
  if (call && !(failed && failed->json() == true)) report.edit_tools_that_ran.insert(call.mapped());
}

void note_denial(const Field& denial, const Transcript& transcript, CliSummary& report) {
  const std::string tool = text_at(denial, "tool_name");
  report.deny(transcript.one_line(tool));
  if (can_edit(tool)) report.denied_edit_tools.insert(tool);
}

// Without any of these, the only commands that claude lets through are those that it knows to be read-only.
bool may_run_commands_that_edit(const CliTurn& turn) {
  const auto& rules = turn.options.allowed_tools;
  return turn.vetted.grants_permissions || turn.vetted.bypass ||
         (rules && turn.vetted.may_preapprove &&
          std::ranges::any_of(*rules, [](const std::string& rule) { return rule.starts_with("Bash"); }));
}

// The one value of a tool's input that says most, else all of it.
std::string summary_of(const Field& input) {
  for (const char* key : {"command", "file_path", "pattern", "url", "query", "description"}) {
    if (std::string text = text_at(input, key); !text.empty()) return text;
  }
  return to_text(input.json());
}

std::string text_of_result(const Field& block) {
  const auto content = block.find("content");
  if (!content || !content->json().is_array()) return text_at(block, "content");
  std::vector<std::string> parts;
  for (const Field& part : content->items()) parts.push_back(text_at(part, "text"));
  return join(parts, "\n");
}

void read_message(const Field& event, Transcript& transcript, CliSummary& report) {
  // The CLI's own words about a failure pose as the model's. The result repeats them.
  if (event.find("is_api_error_message")) return;
  const bool is_answer = text_at(event, "type") == "assistant";
  for (const Field& block : event.at("message").at("content").items()) {
    const std::string type = text_at(block, "type");
    note_edits(block, report);
    if (type == "tool_use") transcript.tool_call(text_at(block, "name"), summary_of(block.section("input")));
    if (type == "tool_result") transcript.tool_result(text_of_result(block));
    if (type != "text" || !is_answer) continue;
    transcript.say(text_at(block, "text"));
    if (!event.find("parent_tool_use_id")) report.text = text_at(block, "text");
  }
}

// For a model that it does not know, claude makes a price up.
Usage sum_of_models(const Field& models) {
  constexpr std::uint64_t kMostTokens = 100'000'000'000;
  Usage usage{.cost_usd = 0};
  for (const auto& [name, model] : models.entries()) {
    usage.input_tokens += tokens_at(model, "inputTokens");
    usage.output_tokens += tokens_at(model, "outputTokens");
    usage.cache_read_tokens += tokens_at(model, "cacheReadInputTokens");
    usage.cache_write_tokens += tokens_at(model, "cacheCreationInputTokens");
    const auto cost = model.find("costUSD");
    if (!cost || text_at(model, "costBasis") == "unknown") usage.cost_usd.reset();
    if (usage.cost_usd) *usage.cost_usd += cost->number(0, 1e6);
  }
  if (std::max({usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens}) >
          kMostTokens ||
      usage.cost_usd > 1e9)
    models.fail("more than any run can use");
  return usage;
}

Failure claude_failure(const Field& result) {
  std::vector<std::string> errors;
  if (const auto list = result.find("errors")) errors = list->words();
  const std::string message = errors.empty() ? text_at(result, "result") : join(errors, "; ");
  const std::string subtype = text_at(result, "subtype");
  if (subtype == "error_max_turns")
    return {reason::kTurnLimit, message + "; raise max_turns, or reply to go on"};
  if (message.starts_with("No conversation found")) return {reason::kConversationUnavailable, message};
  if (message.starts_with("Not logged in")) return {reason::kProviderAuth, message};
  if (const auto status = result.find("api_error_status"))
    return {reason_for_status(static_cast<int>(status->integer(0, 999))), message};
  const bool unanswered = text_at(result, "terminal_reason") == "api_error";
  return {unanswered ? reason::kProviderUnavailable : reason::kAgentError, message};
}

void read_result(const Field& result, const Transcript& transcript, CliSummary& report) {
  // `subtype` says "success" even when the provider has failed.
  report.succeeded = !result.at("is_error").boolean();
  report.failure = report.succeeded ? std::nullopt : std::optional(claude_failure(result));
  if (report.succeeded && result.find("result")) report.text = text_at(result, "result");
  if (const auto answer = result.find("structured_output")) report.data = to_text(answer->json());
  if (const auto denials = result.find("permission_denials")) {
    for (const Field& denial : denials->items()) note_denial(denial, transcript, report);
  }
  // A background task can wake the agent for a further result, and then only the totals cover the whole run.
  const bool is_first = !report.totals;
  report.totals = sum_of_models(result.section("modelUsage"));
  const auto own = result.find("model_usage_since_last_result");
  report.usage = own && is_first ? std::optional(sum_of_models(*own)) : std::nullopt;
}

// claude goes on without them, and says nothing more.
void name_failed_servers(const Field& servers, Transcript& transcript) {
  for (const Field& server : servers.items()) {
    if (text_at(server, "status") == "failed")
      transcript.warn(fmt::format("claude could not start the MCP server {}", text_at(server, "name")));
  }
}

void read_system(const Field& event, Transcript& transcript, CliSummary& report) {
  const std::string subtype = text_at(event, "subtype");
  if (subtype == "init" && !report.session) {
    report.session = text_at(event, "session_id");
    report.model = transcript.one_line(text_at(event, "model"));
    if (const auto tools = event.find("tools")) report.tools = tools->words();
    if (const auto servers = event.find("mcp_servers")) name_failed_servers(*servers, transcript);
  } else if (subtype == "permission_denied") {
    note_denial(event, transcript, report);
  } else if (subtype == "api_retry") {
    transcript.warn(fmt::format("claude asks the provider again ({})", text_at(event, "error")));
    if (!event.find("error_status")) report.may_have_lost_a_reply = true;
  }
}

}  // namespace

void read_claude_event(const Field& event, Transcript& transcript, CliSummary& report) {
  const std::string type = text_at(event, "type");
  if (type == "system") read_system(event, transcript, report);
  if (type == "assistant" || type == "user") read_message(event, transcript, report);
  if (type == "result") read_result(event, transcript, report);
}

std::vector<std::string> edits_denied_to_claude(const CliTurn& turn, const CliSummary& report,
                                                bool is_unchanged, const Environment& /*worker*/) {
  const std::set<std::string>& denied = report.denied_edit_tools;
  // A denied command may have been meant only to read, but a denied editor was meant to edit.
  const bool missed_its_edit =
      is_unchanged && std::ranges::any_of(denied, [](const std::string& tool) { return tool != "Bash"; });
  const bool may_have_edited = std::ranges::any_of(report.edit_tools_that_ran, [&](const std::string& tool) {
    return tool != "Bash" || (may_run_commands_that_edit(turn) && !missed_its_edit);
  });
  if (may_have_edited || turn.vetted.mode == "plan") return {};
  return {denied.begin(), denied.end()};
}

}  // namespace trimus::worker
