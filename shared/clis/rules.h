#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "shared/clis/arguments.h"
#include "shared/model/agent_options.h"
#include "shared/model/agent_policy.h"

// What a task may ask of each agent CLI. The coordinator routes by it, and a worker holds each run to it.
namespace trimus {

// What remains of a task's wishes once the host's guardrails have been applied.
struct Vetted {
  bool bypass = false;                 // The CLI asks for no permission, and confines nothing itself.
  std::optional<std::string> mode;     // Otherwise the permission or sandbox mode that the task chose.
  bool may_preapprove = true;          // Whether `allowed_tools` grants as well as restricts.
  bool grants_permissions = false;     // The mode or an argument may approve a tool in advance.
  std::vector<std::string> arguments;  // Each is `--flag` or `--flag=value`, so none can swallow the next.
  std::set<std::string> dropped_variables;
  std::vector<std::string> notices;  // What was dropped, for the submitter.
  CliDemands demands;                // The flags and variables that the host must also allow.

  // The value of the last argument with this name.
  std::optional<std::string> value_of(std::string_view flag) const;
};

// The variables that a CLI obeys. The lists are patterns for is_among. They hold for the runs of every CLI,
// since an agent can start another.
struct CliVariables {
  std::string_view state_directory;  // The one that says where it keeps its login and its sessions.
  std::string_view reserved;         // Trimus sets them, or the run would not work with them.
  std::string_view escaping;         // They can run commands or load settings.
  std::string_view own;              // All that it may obey. None of these is taken to be harmless.
  std::string_view key;  // One that can hold its key, if any does beside its provider's usual ones.
};

struct CliRules {
  ArgumentRules arguments;
  CliVariables variables;
  // Throws InvalidInput for an option that it cannot honour.
  void (&check)(const AgentOptions& options, const Vetted& vetted);
  // Whether the model can run commands. Without this, it is taken not to.
  bool (*has_shell)(const AgentOptions& options, const Vetted& vetted) = nullptr;
  // It confines its commands in a sandbox of its own, which cannot start within the worker's.
  bool has_own_sandbox = false;
};

// Null for a CLI whose rules the caller does not know.
using RulesOf = const CliRules* (*)(AgentCli cli);

// Those that routing knows. Any other CLI has its rules only in its descriptor, on the worker.
const CliRules* routed_rules(AgentCli cli);
const CliRules& claude_rules();
const CliRules& codex_rules();

// Throws InvalidInput for one key of a task's adapter_config.
[[noreturn]] void reject_setting(std::string_view key, std::string_view why);

}  // namespace trimus
