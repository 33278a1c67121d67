#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shared/json/field.h"

namespace trimus {

// The keys of `adapter_config` that steer an agent CLI. docs/reference/topics/adapters.md describes each.
struct AgentOptions {
  static constexpr std::array<std::string_view, 11> kKeys{
      "model",      "allowed_models", "effort",        "instructions",
      "max_turns",  "max_budget_usd", "allowed_tools", "dangerously_skip_permissions",
      "extra_args", "project_config", "json_schema"};

  std::optional<std::string> model;
  std::vector<std::string> allowed_models;  // Further models that the run may ask. `*` matches any text.
  std::optional<std::string> effort;
  std::optional<std::string> instructions;
  std::optional<std::uint64_t> max_turns;
  std::optional<double> max_budget_usd;
  std::optional<std::vector<std::string>> allowed_tools;  // Set but empty, it allows none.
  std::optional<bool> dangerously_skip_permissions;
  std::vector<std::string> extra_args;
  bool project_config = false;             // The CLI loads the repository's own settings, hooks and the like.
  std::optional<std::string> json_schema;  // Of the answer. An object, as JSON text.

  // Reads these keys of an object and ignores the rest.
  static AgentOptions read(const Field& object);
  // Only the options that are set.
  Json to_json() const;

  bool operator==(const AgentOptions&) const = default;
};

}  // namespace trimus
