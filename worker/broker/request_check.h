#pragma once

#include <set>
#include <string>
#include <string_view>

#include "shared/text/units.h"
#include "worker/broker/cost.h"
#include "worker/broker/provider_api.h"
#include "worker/broker/request_redactor.h"

// What a run may ask of its provider. A refusal is thrown as http::Error.
namespace trimus::worker {

inline constexpr std::size_t kMaxBodyBytes = 32 * kMiB;

// `target` is the request line's, undecoded. Its path must be an endpoint's, byte for byte.
ModelEndpoint find_endpoint(const ProviderApi& api, std::string_view method, std::string_view target);

// Whether a request may have the provider run tools, and if not, why.
enum class ServerTools { allowed, kept_off_the_network, kept_within_budget };

// Ends a sentence that starts with the tool.
std::string objection_to(ServerTools rule, const ProviderApi& api);

// `request` names a model, and took `bytes` as text. Whatever else it holds may be of any shape.
Demand demand_of(const ProviderApi& api, const Json& request, std::size_t bytes);

struct CheckedBody {
  std::string text;  // The same bytes, unless something had to go.
  Demand demand;
  std::set<std::string> further_models;  // That the provider's tools would ask.
  std::set<std::string> removed_tools;
  bool is_redacted = false;
};

// Refuses what names data stored in the provider's account. Unless `server_tools` are allowed, also refuses
// or removes what would make the provider reach the network for the run.
CheckedBody check_body(const ProviderApi& api, const ModelEndpoint& endpoint, ServerTools server_tools,
                       const RequestRedactor& redactor, std::string body);

}  // namespace trimus::worker
