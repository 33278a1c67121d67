#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "shared/json/json.h"
#include "shared/model/adapter.h"
#include "worker/settings/provider_config.h"

namespace trimus::worker {

struct Reading;

// Names are in lower case.
using HeaderList = std::vector<std::pair<std::string, std::string>>;

struct Credential {
  // `bearer_token` is a gateway's token or ANTHROPIC_AUTH_TOKEN; `oauth_token` is a subscription's, as
  // `claude setup-token` gives.
  enum class Kind { api_key, bearer_token, oauth_token };

  Kind kind = Kind::api_key;
  std::string value;
  std::string origin;  // For messages, as in "the company's secret ANTHROPIC_API_KEY".
  std::string remedy;  // What to do if the provider refuses it.
};

struct ModelEndpoint {
  std::string_view path;
  bool billed = true;
  bool stores_reply = false;  // In the provider's account, unless the request says `store: false`.
};

// All that the broker knows of one provider's API. Patterns are those of matches_glob.
struct ProviderApi {
  const ModelProvider& provider;
  ProviderConfig ProvidersConfig::* config;
  const char* base_url_variable;  // With which the provider's own tools are pointed at a gateway.
  std::vector<ModelEndpoint> endpoints;

  // Whether a secret or variable holds a subscription's token. Null if the API has none.
  bool (*is_oauth_token)(std::string_view name, std::string_view value) = nullptr;
  void (*add_credential)(const Credential& credential, HeaderList& headers);

  const char* output_limit_key;
  const char* tier_key;
  // Beside those that every API has, the keys under which a request holds a tool's arguments.
  std::vector<std::string> argument_keys;
  // Patterns for the types of tool that are known to be harmless, so that a new type starts out refused.
  std::vector<std::string> offline_tools;
  // Whether a request goes on without any other tool. If not, it is refused.
  bool removes_other_tools;

  // Both take JSON of any shape: one event of a stream, and a reply that came as one document.
  void (*read_event)(const Json& event, Reading& reading);
  void (*read_document)(const Json& document, Reading& reading);
};

const ProviderApi& anthropic_api();
const ProviderApi& openai_api();

// Throws std::logic_error for a provider whose API is not described.
const ProviderApi& api_of(const ModelProvider& provider);

}  // namespace trimus::worker
