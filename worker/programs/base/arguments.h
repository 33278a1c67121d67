#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shared/model/adapter.h"

// What Trimus knows about the CLIs' flags and variables. It cannot be complete, so what is not listed here is
// refused unless worker.toml allows it.
namespace trimus::worker {

enum class Power {
  harmless,
  bypass,    // Another spelling of dangerously_skip_permissions.
  mode,      // Its value is a permission or sandbox mode.
  grant,     // Widens permissions, by no more than a task can ask for outright.
  escape,    // Can run commands or load settings. Needs worker.toml's leave.
  reserved,  // Trimus sets it, or the run would not work with it.
  unknown,
};

struct Argument {
  std::string name;  // The long flag, or for codex's overrides "-c KEY".
  std::optional<std::string> value;
  Power power = Power::unknown;
  std::string_view instead;  // For a reserved one, the key of adapter_config that does its job, if any.

  std::string word() const;
};

// Reads them as the CLI would. Throws InvalidInput for a word that is neither a flag nor a known flag's
// value.
std::vector<Argument> parse_arguments(AgentCli cli, const std::vector<std::string>& words);

// One of harmless, escape, reserved and unknown.
Power power_of_variable(std::string_view name);

}  // namespace trimus::worker
