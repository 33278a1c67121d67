#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shared/json/field.h"
#include "shared/model/adapter.h"
#include "shared/os/environment.h"

namespace trimus {

// The strictest first.
enum class LocalAdapters { deny, warn, allow };

// The variables that an operator can set on a worker, or on the coordinator for all of its workers. One that
// is unset has no opinion, and of two opinions the stricter wins.
struct Guardrails {
  static constexpr const char* kLocalAdapters = "TRIMUS_LOCAL_ADAPTERS";
  static constexpr const char* kForbidBypass = "TRIMUS_FORBID_DANGEROUS_CLAUDE_PERMISSIONS";
  static constexpr const char* kClaudeAllowlist = "TRIMUS_CLAUDE_BINARY_ALLOWLIST";

  std::optional<LocalAdapters> local_adapters;
  bool forbids_bypass = false;
  std::optional<std::vector<std::string>> claude_allowlist;  // Basenames and absolute paths.

  // Throws InvalidInput, naming the variable.
  static Guardrails of(const Environment& environment);
  // An object keyed by the variables' names. It refuses any other, which would be a guard that is not kept.
  static Guardrails read(const Field& object);
  // Only those that restrict anything.
  Json to_json() const;

  // Less those that say nothing of this adapter.
  Guardrails bearing_on(Adapter adapter) const;

  bool operator==(const Guardrails&) const = default;
};

// An absolute path, or a name to look up on a worker's PATH. Throws InvalidInput.
std::string parse_program(std::string_view text);

}  // namespace trimus
