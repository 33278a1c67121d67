#include <algorithm>

#include "worker/broker/loose_json.h"
#include "worker/broker/patterns.h"
#include "worker/broker/provider_api.h"
#include "worker/broker/reading.h"

namespace trimus::worker {
namespace {

void add_openai_credential(const Credential& credential, HeaderList& headers) {
  headers.emplace_back("authorization", "Bearer " + credential.value);
}

// Here `input_tokens` includes those of the cache.
TokenCounts openai_counts(const Json& usage) {
  const Json& details = member(usage, "input_tokens_details");
  const std::uint64_t all = count_of(usage, "input_tokens");
  const std::uint64_t read = std::min(all, count_of(details, "cached_tokens"));
  const std::uint64_t written = std::min(all - read, count_of(details, "cache_write_tokens"));
  return {all - read - written, count_of(usage, "output_tokens"), read, written};
}

void read_openai_item(const Json& item, Reading& reading) {
  std::string type = text_of(item, "type");
  if (is_one_of(type, {"web_search_call", "file_search_call", "code_interpreter_call",
                       "image_generation_call", "shell_call"}))
    reading.server_tool = std::move(type);
}

void read_openai_response(const Json& response, Reading& reading) {
  if (reading.model.empty()) reading.model = text_of(response, "model");
  const Json& usage = member(response, "usage");
  if (!usage.is_object()) return;
  reading.tokens = openai_counts(usage);
  reading.tier = text_of(response, "service_tier");
  for (const Json& item : member(response, "output")) read_openai_item(item, reading);
}

void read_openai_event(const Json& event, Reading& reading) {
  read_openai_response(member(event, "response"), reading);
  read_openai_item(member(event, "item"), reading);
  const std::string type = text_of(event, "type");
  if (type == "error") reading.error = ProviderError::in(event);
  if (type == "response.failed") reading.error = ProviderError::in(member(event, "response"));
  if (type.starts_with("response.output_")) reading.has_output = true;
  if (type == "response.completed" || type == "response.incomplete") reading.complete = true;
  if (is_one_of(type, {"response.completed", "response.incomplete", "response.failed"}))
    reading.has_totals = member(member(event, "response"), "usage").is_object();
}

}  // namespace

const ProviderApi& openai_api() {
  static const ProviderApi api{
      .provider = openai_provider(),
      .config = &ProvidersConfig::openai,
      .base_url_variable = "OPENAI_BASE_URL",
      .endpoints = {{.path = "/v1/responses", .stores_reply = true}, {.path = "/v1/responses/compact"}},
      .add_credential = add_openai_credential,
      .output_limit_key = "max_output_tokens",
      .tier_key = "service_tier",
      .offline_tools = {"function", "custom", "namespace", "local_shell", "apply_patch", "tool_search"},
      // Many models are offered web search with every request, so that must go on without it.
      .removes_other_tools = true,
      .read_event = read_openai_event,
      .read_document = read_openai_response};
  return api;
}

}  // namespace trimus::worker
