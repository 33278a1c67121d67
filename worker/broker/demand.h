#pragma once

#include <cstddef>

#include "shared/json/json.h"
#include "worker/broker/cost.h"
#include "worker/broker/provider_api.h"

namespace trimus::worker {

// `request` names a model, and took `bytes` as text. Whatever else it holds may be of any shape.
Demand demand_of(const ProviderApi& api, const Json& request, std::size_t bytes);

}  // namespace trimus::worker
