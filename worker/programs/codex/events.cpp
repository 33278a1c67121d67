#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "worker/programs/codex/codex.h"

namespace trimus::worker {
namespace {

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
    // The submitter asked for the hooks, and never wrote that flag.
    const std::string message = text_at(item, "message");
    if (!message.starts_with("`--dangerously-bypass-hook-trust` is enabled")) transcript.warn(message);
  }
}

}  // namespace

void read_codex_event(const Field& event, Transcript& transcript, CliSummary& report) {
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

}  // namespace trimus::worker
