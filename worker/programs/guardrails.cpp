#include "worker/programs/guardrails.h"

#include "shared/clis/vetting.h"
#include "worker/programs/catalog.h"

namespace trimus::worker {

Vetted vet(const TaskSpec& spec, const std::set<std::string>& variables, const ClisConfig& config) {
  try {
    Vetted vetted = vet_task(spec, variables, config.forbids_bypass,
                             [](AgentCli cli) { return &descriptor_of(cli).rules; });
    if (const auto why = config.policy().refusal_of(cli_of(spec.adapter).value(), vetted.demands))
      throw InvalidInput(*why);
    return vetted;
  } catch (const InvalidInput& error) {
    throw RunRefused({reason::kRefusedByHost, error.what()});
  }
}

}  // namespace trimus::worker
