#pragma once

#include <string>
#include <vector>

#include "shared/model/agent_options.h"
#include "worker/broker/broker.h"

namespace trimus::worker {

// Sets `broker.models` and `broker.model` from all that tells claude which models to use: the task's keys,
// the vetted arguments and the CLI's variables.
void allow_claudes_models(const AgentOptions& options, const std::vector<std::string>& arguments,
                          const Environment& variables, BrokerRequest& broker);

}  // namespace trimus::worker
