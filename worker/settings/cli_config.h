#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "shared/json/field.h"
#include "shared/model/adapter.h"
#include "shared/model/agent_policy.h"

namespace trimus::worker {

// An agent CLI's table of worker.toml, such as `[claude]`. docs/reference/topics/adapters.md describes each
// key.
struct CliConfig {
  std::optional<std::string> command;
  // Patterns that extend what a task may pass.
  std::vector<std::string> allowed_args;
  std::vector<std::string> allowed_env;
  std::optional<std::vector<std::string>> binary_allowlist;  // TRIMUS_CLAUDE_BINARY_ALLOWLIST.

  static CliConfig read(const Field& table);
};

struct ClisConfig {
  std::map<AgentCli, CliConfig> tables;
  bool forbids_bypass = false;  // TRIMUS_FORBID_DANGEROUS_CLAUDE_PERMISSIONS.

  // The defaults, for a CLI that has no table.
  const CliConfig& of(AgentCli cli) const;
  AgentPolicy policy() const;
};

}  // namespace trimus::worker
