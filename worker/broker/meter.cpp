#include "worker/broker/meter.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/text/strings.h"
#include "worker/broker/loose_json.h"
#include "worker/broker/patterns.h"

namespace trimus::worker {
namespace {

// Not parse_json: a reply repeats parts of its request, so a run could push it past that function's limits
// and go unmetered.
Json parse_leniently(std::string_view text) { return Json::parse(text, nullptr, false); }

TokenCounts anthropic_counts(const Json& usage) {
  return {count_of(usage, "input_tokens"), count_of(usage, "output_tokens"),
          count_of(usage, "cache_read_input_tokens"), count_of(usage, "cache_creation_input_tokens"),
          count_of(member(usage, "cache_creation"), "ephemeral_1h_input_tokens")};
}

template <class Combine>
TokenCounts combined(const TokenCounts& a, const TokenCounts& b, Combine combine) {
  return {combine(a.input, b.input), combine(a.output, b.output), combine(a.cache_read, b.cache_read),
          combine(a.cache_write, b.cache_write), combine(a.cache_write_1h, b.cache_write_1h)};
}

// Here `input_tokens` includes those of the cache.
TokenCounts openai_counts(const Json& usage) {
  const Json& details = member(usage, "input_tokens_details");
  const std::uint64_t all = count_of(usage, "input_tokens");
  const std::uint64_t read = std::min(all, count_of(details, "cached_tokens"));
  const std::uint64_t written = std::min(all - read, count_of(details, "cache_write_tokens"));
  return {all - read - written, count_of(usage, "output_tokens"), read, written};
}

// No real reply is free. Some gateways report zeros in place of counts that they do not have.
bool has_counts(const Reading& reading) {
  return reading.tokens && reading.tokens->prompt() + reading.tokens->output > 0;
}

ProviderError error_in(const Json& holder) {
  const Json& error = member(holder, "error").is_object() ? holder.at("error") : holder;
  const std::string code = text_of(error, "code");
  return {code.empty() ? text_of(error, "type") : code, text_of(error, "message")};
}

}  // namespace

ProviderError ProviderError::read(std::string_view body) {
  ProviderError error = error_in(parse_leniently(body));
  if (error.message.empty()) error.message = trim(body);
  return error;
}

void Meter::feed(std::string_view bytes) {
  bytes_ += bytes.size();
  const std::size_t first = is_document_ ? bytes.npos : bytes.find_first_not_of(" \t\r\n");
  if (first != bytes.npos) is_document_ = bytes[first] == '{';
  // Blank lines that come before that is known must not become the start of the first event's line.
  if (!is_document_.value_or(false)) {
    for (std::size_t end = bytes.find('\n'); end != bytes.npos; end = bytes.find('\n')) {
      read_line(pending_.append(bytes.substr(0, end)));
      pending_.clear();
      bytes.remove_prefix(end + 1);
    }
  }
  pending_.append(bytes);
}

void Meter::finish() {
  if (!is_document_.value_or(false)) return read_line(pending_);
  read_message(parse_leniently(pending_));
  reading_.complete = true;
  reading_.is_final = has_counts(reading_);
}

void Meter::read_line(std::string_view line) {
  constexpr std::string_view kData = "data:";
  if (line.starts_with(kData)) read_event(parse_leniently(line.substr(kData.size())));
}

void Meter::read_event(const Json& event) {
  read_message(member(event, cli_ == AgentCli::claude ? "message" : "response"));
  const std::string type = text_of(event, "type");
  if (type == "message_delta") read_message(event);
  if (type == "error") reading_.error = error_in(event);
  if (type == "response.failed") reading_.error = error_in(member(event, "response"));
  if (type == "content_block_start" || type.starts_with("response.output_")) reading_.has_output = true;
  read_openai_item(member(event, "item"));
  if (type == "message_stop" || type == "response.completed" || type == "response.incomplete")
    reading_.complete = true;
  if (reading_.complete || type == "response.failed") reading_.is_final = has_counts(reading_);
  if (reading_.error) reading_.bytes_until_error = bytes_;
  if (reading_.error && !reading_.has_output && reading_.tokens) reading_.is_final = true;
}

void Meter::read_message(const Json& message) {
  if (reading_.model.empty()) reading_.model = text_of(message, "model");
  const Json& usage = member(message, "usage");
  if (!usage.is_object()) return;
  if (cli_ == AgentCli::claude) return read_anthropic_usage(usage);
  reading_.tokens = openai_counts(usage);
  reading_.tier = text_of(message, "service_tier");
  for (const Json& item : member(message, "output")) read_openai_item(item);
}

// Each event gives running totals, and may leave some out.
void Meter::read_anthropic_usage(const Json& usage) {
  // The totals leave out some of the passes, such as one that compacts the conversation.
  TokenCounts all_passes;
  const Json& passes = member(usage, "iterations");
  for (const Json& pass : passes) {
    all_passes = combined(all_passes, anthropic_counts(pass),
                          [](std::uint64_t a, std::uint64_t b) { return std::min(a + b, kLargestCount); });
    const std::string model = text_of(pass, "model");
    if (!model.empty() && model != reading_.model) reading_.server_tool = text_of(pass, "type");
  }
  reading_.passes = std::max(reading_.passes, passes.size());
  const auto larger = [](std::uint64_t a, std::uint64_t b) { return std::max(a, b); };
  reading_.tokens = combined(reading_.tokens.value_or(TokenCounts()),
                             combined(anthropic_counts(usage), all_passes, larger), larger);

  if (member(usage, "cache_creation").is_object()) reading_.tells_lifetimes = true;
  if (std::string speed = text_of(usage, "speed"); !speed.empty()) reading_.tier = std::move(speed);
  if (std::string region = text_of(usage, "inference_geo"); !region.empty())
    reading_.region = std::move(region);
  const Json& tools = member(usage, "server_tool_use");
  for (const char* tool : {"web_search_requests", "code_execution_requests"}) {
    if (count_of(tools, tool) > 0) reading_.server_tool = tool;
  }
}

void Meter::read_openai_item(const Json& item) {
  std::string type = text_of(item, "type");
  if (is_one_of(type, {"web_search_call", "file_search_call", "code_interpreter_call",
                       "image_generation_call", "shell_call"}))
    reading_.server_tool = std::move(type);
}

}  // namespace trimus::worker
