#pragma once

#include <cstddef>

#include "shared/json/json.h"
#include "shared/model/adapter.h"
#include "worker/broker/cost.h"

namespace trimus::worker {

// `request` names a model, and took `bytes` as text. Whatever else it holds may be of any shape.
Demand demand_of(AgentCli cli, const Json& request, std::size_t bytes);

}  // namespace trimus::worker
