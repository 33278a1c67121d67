#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "shared/model/task_spec.h"
#include "worker/settings/cli_config.h"

namespace trimus::worker {

// What remains of a task's wishes once the host's guardrails have been applied.
struct Vetted {
  bool bypass = false;                 // The CLI asks for no permission, and confines nothing itself.
  std::optional<std::string> mode;     // Otherwise the permission or sandbox mode that the task chose.
  bool may_preapprove = true;          // Whether `allowed_tools` grants as well as restricts.
  bool grants_permissions = false;     // The mode or an argument may approve a tool in advance.
  std::vector<std::string> arguments;  // Each is `--flag` or `--flag=value`, so none can swallow the next.
  std::set<std::string> dropped_variables;
  std::vector<std::string> notices;  // What was dropped, for the submitter.
};

// For a claude or codex task. `variables` names its `env` and its secrets. Throws RunRefused with the remedy.
Vetted vet(const TaskSpec& spec, const std::set<std::string>& variables, const ClisConfig& config);

// Refuses the run for one key of its adapter_config.
[[noreturn]] void refuse_setting(std::string_view key, std::string_view why);

}  // namespace trimus::worker
