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
  Brokers brokers;
  std::set<std::string> key_variables;  // Of `environment`. No agent inherits them.
  Environment environment;              // The worker's own.
};

// One admitted run of an agent CLI.
struct AgentTask {
  Run& run;
  const TaskSpec& spec;
  const RunSecrets& secrets;
  std::string_view prices;         // A PriceList as text.
  const ClisConfig& clis;          // With the coordinator's guardrails too.
  const Environment& environment;  // The run's.
};

// The program of the agent CLIs' adapters. Throws RunRefused for all that can be known before a workspace is
// fetched. `facilities` and the run must outlive it.
std::unique_ptr<Program> make_agent_program(const AgentFacilities& facilities, const AgentTask& task);

}  // namespace trimus::worker
