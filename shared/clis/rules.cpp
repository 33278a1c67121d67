#include "shared/clis/rules.h"

#include <fmt/core.h>

#include <ranges>

namespace trimus {

std::optional<std::string> Vetted::value_of(std::string_view flag) const {
  const std::string start = std::string(flag) + "=";
  for (const std::string& argument : std::views::reverse(arguments)) {
    if (argument.starts_with(start)) return argument.substr(start.size());
  }
  return std::nullopt;
}

const CliRules* routed_rules(AgentCli cli) {
  if (to_string(cli) == "claude") return &claude_rules();
  return to_string(cli) == "codex" ? &codex_rules() : nullptr;
}

void reject_setting(std::string_view key, std::string_view why) {
  throw InvalidInput(fmt::format("adapter_config.{}: {}", key, why));
}

}  // namespace trimus
