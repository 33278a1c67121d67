#include <algorithm>

#include "worker/broker/loose_json.h"
#include "worker/broker/provider_api.h"
#include "worker/broker/reading.h"

namespace trimus::worker {
namespace {

// Anthropic takes a subscription's token only from a request that names this beta.
constexpr const char* kOauthBeta = "oauth-2025-04-20";

// It is known by its form too, since it is easily stored under another name.
bool is_anthropic_oauth_token(std::string_view name, std::string_view value) {
  return name == "CLAUDE_CODE_OAUTH_TOKEN" || value.starts_with("sk-ant-oat");
}

void add_oauth_beta(HeaderList& headers) {
  const auto beta = std::ranges::find(headers, "anthropic-beta", &HeaderList::value_type::first);
  if (beta == headers.end()) {
    headers.emplace_back("anthropic-beta", kOauthBeta);
  } else if (beta->second.find(kOauthBeta) == std::string::npos) {
    beta->second.append(",").append(kOauthBeta);
  }
}

void add_anthropic_credential(const Credential& credential, HeaderList& headers) {
  if (credential.kind == Credential::Kind::api_key) {
    headers.emplace_back("x-api-key", credential.value);
  } else {
    headers.emplace_back("authorization", "Bearer " + credential.value);
  }
  if (credential.kind == Credential::Kind::oauth_token) add_oauth_beta(headers);
}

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

// Each event gives running totals, and may leave some out.
void read_anthropic_message(const Json& message, Reading& reading) {
  if (reading.model.empty()) reading.model = text_of(message, "model");
  const Json& usage = member(message, "usage");
  if (!usage.is_object()) return;
  // The totals leave out some of the passes, such as one that compacts the conversation.
  TokenCounts all_passes;
  const Json& passes = member(usage, "iterations");
  for (const Json& pass : passes) {
    all_passes = combined(all_passes, anthropic_counts(pass),
                          [](std::uint64_t a, std::uint64_t b) { return std::min(a + b, kLargestCount); });
    const std::string model = text_of(pass, "model");
    if (!model.empty() && model != reading.model) reading.server_tool = text_of(pass, "type");
  }
  reading.passes = std::max(reading.passes, passes.size());
  const auto larger = [](std::uint64_t a, std::uint64_t b) { return std::max(a, b); };
  reading.tokens = combined(reading.tokens.value_or(TokenCounts()),
                            combined(anthropic_counts(usage), all_passes, larger), larger);

  if (member(usage, "cache_creation").is_object()) reading.tells_lifetimes = true;
  if (std::string speed = text_of(usage, "speed"); !speed.empty()) reading.tier = std::move(speed);
  if (std::string region = text_of(usage, "inference_geo"); !region.empty())
    reading.region = std::move(region);
  const Json& tools = member(usage, "server_tool_use");
  for (const char* tool : {"web_search_requests", "code_execution_requests"}) {
    if (count_of(tools, tool) > 0) reading.server_tool = tool;
  }
}

void read_anthropic_event(const Json& event, Reading& reading) {
  const std::string type = text_of(event, "type");
  read_anthropic_message(type == "message_delta" ? event : member(event, "message"), reading);
  if (type == "message_delta")
    reading.has_totals = member(member(event, "usage"), "output_tokens").is_number();
  if (type == "error") {
    reading.error = ProviderError::in(event);
    reading.has_totals = false;
  }
  if (type == "content_block_start") reading.has_output = true;
  if (type == "message_stop") reading.complete = true;
}

}  // namespace

const ProviderApi& anthropic_api() {
  static const ProviderApi api{
      .provider = anthropic_provider(),
      .config = &ProvidersConfig::anthropic,
      .base_url_variable = "ANTHROPIC_BASE_URL",
      .endpoints = {{.path = "/v1/messages"}, {.path = "/v1/messages/count_tokens", .billed = false}},
      .is_oauth_token = is_anthropic_oauth_token,
      .add_credential = add_anthropic_credential,
      .output_limit_key = "max_tokens",
      .tier_key = "speed",
      .argument_keys = {"input"},
      .offline_tools = {"", "custom", "bash_2*", "text_editor_2*", "computer_2*", "memory_2*",
                        "tool_search_tool_*"},
      // A search comes as a request of its own, which without the tool would be answered with invented
      // results.
      .removes_other_tools = false,
      .read_event = read_anthropic_event,
      .read_document = read_anthropic_message};
  return api;
}

}  // namespace trimus::worker
