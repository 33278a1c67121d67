#include "worker/broker/request_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/http/error.h"
#include "shared/base/invalid_input.h"
#include "shared/json/json.h"
#include "shared/text/strings.h"
#include "worker/broker/demand.h"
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
  if (!value.contains("type") || value.at("type").is_null()) return "";
  return value.at("type").is_string() ? value.at("type").get<std::string>() : "?";
}

bool is_set(const Json& value) { return !value.empty() && value != false; }

// Walks the whole request, since both APIs take tools and attachments at many depths.
class Inspection {
 public:
  Inspection(AgentCli cli, ServerTools server_tools)
      : cli_(cli), is_anthropic_(cli == AgentCli::claude), server_tools_(server_tools) {}

  void inspect_request(Json& request) {
    for (const char* key : {"previous_response_id", "conversation", "prompt", "background", "container"}) {
      if (request.contains(key) && is_set(request.at(key))) refuse_stored(key);
    }
    if (request.contains("input") && request.at("input").is_array()) {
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
           (is_anthropic_ && key == "input");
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

  // A list of what is known to be harmless, so that a new kind of tool starts out refused.
  bool stays_off_the_network(const std::string& type) const {
    if (is_anthropic_) {
      return is_one_of(type, {"", "custom", "bash_2*", "text_editor_2*", "computer_2*", "memory_2*",
                              "tool_search_tool_*"});
    }
    return is_one_of(type, {"function", "custom", "namespace", "local_shell", "apply_patch", "tool_search"});
  }

  // codex offers many models web search with every request, so that must go on without it. claude asks for a
  // search in a request of its own, which without the tool would be answered with invented results.
  void filter_tools(Json& tools) {
    if (!tools.is_array()) throw http::Error(400, "invalid_request", "`tools` must be an array");
    std::erase_if(tools.get_ref<Json::array_t&>(), [&](const Json& tool) {
      const std::string type = type_of(tool).substr(0, kLongestName);
      if (stays_off_the_network(type)) return false;
      if (is_anthropic_) refuse_network("the provider's tool " + quote(type));
      removed_tools_.insert(type);
      return true;
    });
  }

  [[noreturn]] void refuse_network(const std::string& what) const {
    throw http::Error(400, "not_allowed", what + " " + objection_to(server_tools_, cli_));
  }

  [[noreturn]] static void refuse_stored(const std::string& key) {
    throw http::Error(400, "not_allowed",
                      "`" + key + "` uses data stored in the provider's account, which a run may not reach");
  }

  AgentCli cli_;
  bool is_anthropic_;
  ServerTools server_tools_;
  std::set<std::string> removed_tools_;
};

}  // namespace

ModelEndpoint find_endpoint(AgentCli cli, std::string_view method, std::string_view target) {
  using Endpoints = std::array<ModelEndpoint, 2>;
  static constexpr Endpoints kAnthropic{{{"/v1/messages"}, {"/v1/messages/count_tokens", false}}};
  static constexpr Endpoints kOpenAi{{{"/v1/responses"}, {"/v1/responses/compact"}}};
  const Endpoints& endpoints = cli == AgentCli::claude ? kAnthropic : kOpenAi;

  const auto* const found =
      std::ranges::find(endpoints, target.substr(0, target.find('?')), &ModelEndpoint::path);
  if (found == endpoints.end() || method != "POST") {
    throw http::Error(404, "not_found",
                      fmt::format("only POST {} and {} are forwarded", endpoints[0].path, endpoints[1].path));
  }
  if (!std::ranges::all_of(target, [](char c) { return c > ' ' && c < '\x7f' && c != '#'; }))
    throw http::Error(400, "invalid_request", "the query needs percent-encoding");
  return *found;
}

std::string objection_to(ServerTools rule, AgentCli cli) {
  if (rule == ServerTools::kept_within_budget)
    return "has no bounded cost, so a run with max_budget_usd cannot use it";
  return fmt::format(
      "would get round the network allowlist; the worker's owner can allow it with "
      "providers.{}.allow_server_tools",
      cli == AgentCli::claude ? "anthropic" : "openai");
}

CheckedBody check_body(AgentCli cli, const ModelEndpoint& endpoint, ServerTools server_tools,
                       std::string body) {
  Json request = parse_body(body);
  if (!request.contains("model") || !request.at("model").is_string() ||
      request.at("model").get_ref<const std::string&>().size() > kLongestName) {
    throw http::Error(400, "invalid_request", "the request must name a model");
  }
  Inspection inspection(cli, server_tools);
  inspection.inspect_request(request);

  // OpenAI keeps a response in the account unless told not to.
  const bool would_be_stored = endpoint.path == "/v1/responses" && request["store"] != false;
  if (would_be_stored) request["store"] = false;
  // With this, the provider would pass the request on to a model that the run has not been allowed.
  const bool had_fallbacks = request.erase("fallbacks") > 0;
  if (would_be_stored || had_fallbacks || !inspection.removed_tools().empty()) body = to_text(request);

  CheckedBody checked{.demand = demand_of(cli, request, body.size()),
                      .removed_tools = inspection.removed_tools()};
  checked.text = std::move(body);
  for (const Json& tool : member(request, "tools")) {
    if (std::string model = text_of(tool, "model"); !model.empty())
      checked.further_models.insert(std::move(model));
  }
  return checked;
}

}  // namespace trimus::worker
