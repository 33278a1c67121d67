#include "worker/programs/base/invocation.h"

#include "shared/text/strings.h"

namespace trimus::worker {

Invocation invocation_of(TaskSpec& spec, const RunOrigin& origin) {
  // Its origin goes in last, so that a task's `env` cannot pass it off as another's.
  Environment environment = spec.config.env;
  for (const auto& [key, value] : spec.issue) environment["TRIMUS_ISSUE_" + to_upper(key)] = value;
  environment["TRIMUS_AGENT_ID"] = spec.agent.value_or("default");
  environment["TRIMUS_COMPANY_ID"] = origin.company.str();
  environment["TRIMUS_TASK_ID"] = origin.task.str();
  environment["TRIMUS_RUN_ID"] = origin.run.str();
  // A reply finds what `setup` left in the first turn.
  return {.setup = spec.continues ? std::vector<std::string>() : spec.config.setup,
          .command = spec.config.command,
          .environment = std::move(environment),
          .input = std::move(spec.prompt)};
}

}  // namespace trimus::worker
