#pragma once

#include <memory>

#include "shared/model/secrets.h"
#include "worker/broker/broker.h"
#include "worker/programs/program.h"
#include "worker/run/run.h"
#include "worker/settings/cli_config.h"

namespace trimus::worker {

// What a host has for running the agent CLIs.
struct AgentFacilities {
  ClisConfig clis;
  Brokers brokers;
  std::set<std::string> key_variables;  // Of `environment`. No agent inherits them.
  Environment environment;              // The worker's own.
};

// The program of the agent CLIs' adapters. `prices` is a PriceList as text. `base` is the task as it is
// written, with its secrets. Throws RunRefused for all that can be known before a workspace is fetched.
// `facilities` and `run` must outlive it.
std::unique_ptr<Program> make_agent_program(const AgentFacilities& facilities, Run& run, const TaskSpec& spec,
                                            const RunSecrets& secrets, std::string_view prices,
                                            bool forbids_bypass, Invocation base);

}  // namespace trimus::worker
