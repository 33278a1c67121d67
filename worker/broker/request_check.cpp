#include "worker/broker/request_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/base/invalid_input.h"
#include "shared/http/error.h"
#include "shared/json/json.h"
#include "shared/text/strings.h"
#include "worker/broker/loose_json.h"
#include "worker/broker/patterns.h"

namespace trimus::worker {
namespace {

constexpr std::size_t kMaxValues = 1'000'000;
constexpr std::size_t kLongestName = 256;

// Parsed, a body of tiny values takes some thirty times its size.
bool has_too_many_values(std::string_view text) {
  std::size_t values = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (!in_string && (c == ',' || c == '[' || c == '{')) ++values;
  }
  return values > kMaxValues;
}

Json parse_body(std::string_view text) {
  if (has_too_many_values(text))
    throw http::Error(413, "too_large", "the request holds over a million values");
  try {
    // It refuses a repeated key, of which the provider might read the other copy.
    return parse_json(text);
  } catch (const InvalidInput& error) {
    throw http::Error(400, "invalid_request", std::string("the request is ") + error.what());
  }
}

// Empty if there is none.
std::string type_of(const Json& value) {
  const Json& type = member(value, "type");
  return type.is_string() || type.is_null() ? text_of(value, "type") : "?";
}

bool is_set(const Json& value) { return !value.empty() && value != false; }

// Walks the whole request, since an API takes tools and attachments at many depths.
class Inspection {
 public:
  Inspection(const ProviderApi& api, ServerTools server_tools) : api_(api), server_tools_(server_tools) {}

  void inspect_request(Json& request) {
    for (const char* key : {"previous_response_id", "conversation", "prompt", "background", "container"}) {
      if (is_set(member(request, key))) refuse_stored(key);
    }
    if (member(request, "input").is_array()) {
      for (const Json& item : request.at("input")) {
        const bool is_bare_id = type_of(item).empty() && item.contains("id") && !item.contains("role");
        if (is_bare_id || type_of(item) == "item_reference") refuse_stored("item_reference");
      }
    }
    inspect(request);
  }

  const std::set<std::string>& removed_tools() const { return removed_tools_; }

 private:
  // The depth is bounded by parse_json.
  void inspect(Json& value) {
    if (value.is_array()) {
      for (Json& item : value) inspect(item);
    }
    if (!value.is_object()) return;
    for (auto member = value.begin(); member != value.end(); ++member) {
      if (is_opaque(member.key()) || !is_set(*member)) continue;
      if (is_one_of(member.key(), {"file_id", "file_ids", "vector_store_ids"})) refuse_stored(member.key());
      if (server_tools_ != ServerTools::allowed) keep_off_the_network(member.key(), *member);
      inspect(*member);
    }
  }

  // These hold a tool's schema or arguments, in which any key may occur and the provider acts on none.
  bool is_opaque(std::string_view key) const {
    return is_one_of(key, {"input_schema", "input_examples", "parameters", "output_schema", "schema",
                           "arguments", "metadata", "client_metadata"}) ||
           std::ranges::count(api_.argument_keys, key) > 0;
  }

  void keep_off_the_network(const std::string& key, Json& value) {
    if (key == "tools") filter_tools(value);
    if (key == "mcp_servers") refuse_network("a remote MCP server");
    const bool is_remote_source = key == "source" && value.is_object() &&
                                  !is_one_of(type_of(value), {"base64", "text", "content", "file"});
    const bool is_remote_url =
        key.ends_with("_url") &&
        !(value.is_string() && value.get_ref<const std::string&>().starts_with("data:"));
    if (is_remote_source || is_remote_url) refuse_network("an attachment given by URL");
  }

  void filter_tools(Json& tools) {
    if (!tools.is_array()) throw http::Error(400, "invalid_request", "`tools` must be an array");
    std::erase_if(tools.get_ref<Json::array_t&>(), [&](const Json& tool) {
      const std::string type = type_of(tool).substr(0, kLongestName);
      if (is_one_of(type, api_.offline_tools)) return false;
      if (!api_.removes_other_tools) refuse_network("the provider's tool " + quote(type));
      removed_tools_.insert(type);
      return true;
    });
  }

  [[noreturn]] void refuse_network(const std::string& what) const {
    throw http::Error(400, "not_allowed", what + " " + objection_to(server_tools_, api_));
  }

  [[noreturn]] static void refuse_stored(const std::string& key) {
    throw http::Error(400, "not_allowed",
                      "`" + key + "` uses data stored in the provider's account, which a run may not reach");
  }

  const ProviderApi& api_;
  ServerTools server_tools_;
  std::set<std::string> removed_tools_;
};

}  // namespace

ModelEndpoint find_endpoint(const ProviderApi& api, std::string_view method, std::string_view target) {
  const auto found =
      std::ranges::find(api.endpoints, target.substr(0, target.find('?')), &ModelEndpoint::path);
  if (found == api.endpoints.end() || method != "POST") {
    std::vector<std::string> paths;
    paths.reserve(api.endpoints.size());
    for (const ModelEndpoint& endpoint : api.endpoints) paths.emplace_back(endpoint.path);
    throw http::Error(404, "not_found", fmt::format("only POST {} are forwarded", join(paths, " and ")));
  }
  if (!std::ranges::all_of(target, [](char c) { return c > ' ' && c < '\x7f' && c != '#'; }))
    throw http::Error(400, "invalid_request", "the query needs percent-encoding");
  return *found;
}

std::string objection_to(ServerTools rule, const ProviderApi& api) {
  if (rule == ServerTools::kept_within_budget)
    return "has no bounded cost, so a run with max_budget_usd cannot use it";
  return fmt::format(
      "would get round the network allowlist; the worker's owner can allow it with "
      "providers.{}.allow_server_tools",
      api.provider.name);
}

CheckedBody check_body(const ProviderApi& api, const ModelEndpoint& endpoint, ServerTools server_tools,
                       const RequestRedactor& redactor, std::string body) {
  Json request = parse_body(body);
  if (!member(request, "model").is_string() || text_of(request, "model").size() > kLongestName)
    throw http::Error(400, "invalid_request", "the request must name a model");
  Inspection inspection(api, server_tools);
  inspection.inspect_request(request);

  const bool would_be_stored = endpoint.stores_reply && request["store"] != false;
  if (would_be_stored) request["store"] = false;
  // With this, the provider would pass the request on to a model that the run has not been allowed.
  const bool had_fallbacks = request.erase("fallbacks") > 0;
  if (would_be_stored || had_fallbacks || !inspection.removed_tools().empty()) body = to_text(request);
  std::optional<std::string> redacted = redactor.redact(request, body);
  const bool is_redacted = redacted.has_value();
  if (redacted) body = *std::move(redacted);

  CheckedBody checked{.demand = demand_of(api, request, body.size()),
                      .removed_tools = inspection.removed_tools(),
                      .is_redacted = is_redacted};
  checked.text = std::move(body);
  for (const Json& tool : member(request, "tools")) {
    if (std::string model = text_of(tool, "model"); !model.empty())
      checked.further_models.insert(std::move(model));
  }
  return checked;
}

}  // namespace trimus::worker
