#include "worker/egress/broker/meter.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/text/strings.h"

namespace trimus::worker {
namespace {

// No reply is so large, and sums of such counts cannot overflow.
constexpr std::uint64_t kLargestCount = 1'000'000'000;

// Not parse_json: a reply repeats parts of its request, so a run could push it past that function's limits
// and go unmetered.
Json parse_leniently(std::string_view text) { return Json::parse(text, nullptr, false); }

const Json& member(const Json& object, const char* key) {
  static const Json absent;
  return object.contains(key) ? object.at(key) : absent;
}

std::string text_of(const Json& object, const char* key) {
  const Json& value = member(object, key);
  return value.is_string() ? value.get<std::string>() : "";
}

std::uint64_t count_of(const Json& object, const char* key) {
  const Json& value = member(object, key);
  return value.is_number_unsigned() ? std::min(value.get<std::uint64_t>(), kLargestCount) : 0;
}

// Each event gives running totals, and may leave some out.
TokenCounts anthropic_counts(const Json& usage, const TokenCounts& before) {
  return {std::max(before.input, count_of(usage, "input_tokens")),
          std::max(before.output, count_of(usage, "output_tokens")),
          std::max(before.cache_read, count_of(usage, "cache_read_input_tokens")),
          std::max(before.cache_write, count_of(usage, "cache_creation_input_tokens"))};
}

// Here `input_tokens` includes those of the cache.
TokenCounts openai_counts(const Json& usage) {
  const Json& details = member(usage, "input_tokens_details");
  const std::uint64_t all = count_of(usage, "input_tokens");
  const std::uint64_t read = std::min(all, count_of(details, "cached_tokens"));
  const std::uint64_t written = std::min(all - read, count_of(details, "cache_write_tokens"));
  return {all - read - written, count_of(usage, "output_tokens"), read, written};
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
  if (type == "message_stop" || type == "response.completed" || type == "response.incomplete")
    reading_.complete = true;
}

void Meter::read_message(const Json& message) {
  if (reading_.model.empty()) reading_.model = text_of(message, "model");
  const Json& usage = member(message, "usage");
  if (!usage.is_object()) return;
  reading_.tokens = cli_ == AgentCli::claude
                        ? anthropic_counts(usage, reading_.tokens.value_or(TokenCounts{}))
                        : openai_counts(usage);
}

}  // namespace trimus::worker
