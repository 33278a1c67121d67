#include <fmt/core.h>

#include <algorithm>

#include "shared/clis/rules.h"
#include "shared/text/strings.h"

namespace trimus {
namespace {

constexpr Flag kClaudeFlags[] = {
    {"--disallowedTools --disallowed-tools", Takes::several, Power::harmless},
    {"--fallback-model", Takes::one, Power::harmless},
    {"--system-prompt", Takes::one, Power::harmless},
    {"--json-schema", Takes::one, Power::harmless},
    {"--autocompact", Takes::one, Power::harmless},
    {"--betas", Takes::several, Power::harmless},
    {"--name -n", Takes::one, Power::harmless},
    {"--verbose", Takes::nothing, Power::harmless},
    {"--include-partial-messages", Takes::nothing, Power::harmless},
    {"--forward-subagent-text", Takes::nothing, Power::harmless},
    {"--exclude-dynamic-system-prompt-sections", Takes::nothing, Power::harmless},
    {"--dangerously-skip-permissions", Takes::nothing, Power::bypass},
    {"--permission-mode --inherit-permission-mode", Takes::one, Power::mode},
    {"--allow-dangerously-skip-permissions", Takes::nothing, Power::grant},
    {"--allowedTools --allowed-tools", Takes::several, Power::grant},
    {"--add-dir", Takes::several, Power::escape},
    {"--settings", Takes::one, Power::escape},
    {"--managed-settings", Takes::one, Power::escape},
    {"--setting-sources", Takes::one, Power::escape},
    {"--mcp-config", Takes::several, Power::escape},
    {"--plugin-dir", Takes::one, Power::escape},
    {"--plugin-url", Takes::one, Power::escape},
    {"--permission-prompt-tool", Takes::one, Power::escape},
    {"--agents", Takes::one, Power::escape},
    {"--model", Takes::one, Power::reserved, "model"},
    {"--effort", Takes::one, Power::reserved, "effort"},
    {"--max-turns", Takes::one, Power::reserved, "max_turns"},
    {"--max-budget-usd", Takes::one, Power::reserved, "max_budget_usd"},
    {"--tools", Takes::several, Power::reserved, "allowed_tools"},
    {"--append-system-prompt --append-system-prompt-file", Takes::one, Power::reserved, "instructions"},
    {"--print -p --output-format --input-format --resume -r --continue -c --session-id --fork-session "
     "--no-session-persistence",
     Takes::several, Power::reserved},
};

constexpr Mode kClaudeModes[] = {
    {"default", Power::harmless},         {"manual", Power::harmless},
    {"dontAsk", Power::harmless},         {"plan", Power::harmless},
    {"acceptEdits", Power::grant},        {"auto", Power::grant},
    {"bypassPermissions", Power::bypass},
};

void check_claude_options(const AgentOptions& options, const Vetted& vetted) {
  // Given any other, claude warns and goes on.
  const std::vector<std::string> efforts{"low", "medium", "high", "xhigh", "max"};
  if (options.effort && std::ranges::find(efforts, *options.effort) == efforts.end()) {
    reject_setting("effort", fmt::format("claude has no {}; {}", quote(*options.effort),
                                         suggest(*options.effort, efforts)));
  }
  if (options.json_schema && vetted.value_of("--json-schema"))
    reject_setting("json_schema", "extra_args has --json-schema too; keep one");
  for (const std::string& rule : options.allowed_tools.value_or(std::vector<std::string>())) {
    if (vetted.bypass && rule.find('(') != std::string::npos) {
      reject_setting("allowed_tools", quote(rule) +
                                          " is a permission rule, and the task also asks to skip "
                                          "permissions; leave one out");
    }
  }
}

bool claude_has_shell(const AgentOptions& options, const Vetted& vetted) {
  constexpr std::string_view kDisallowed = "--disallowedTools=";
  const auto takes_bash = [&](const std::string& argument) {
    if (!argument.starts_with(kDisallowed)) return false;
    std::string tools = argument.substr(kDisallowed.size());
    std::ranges::replace(tools, ',', ' ');
    return is_among(tools, "Bash");
  };
  if (std::ranges::any_of(vetted.arguments, takes_bash)) return false;
  if (!options.allowed_tools) return vetted.bypass;
  const auto names_bash = [](const std::string& rule) { return is_among("Bash Bash(*", rule); };
  return vetted.may_preapprove && std::ranges::any_of(*options.allowed_tools, names_bash);
}

}  // namespace

const CliRules& claude_rules() {
  static const CliRules rules{
      .arguments = {.flags = kClaudeFlags, .modes = kClaudeModes},
      .variables = {.state_directory = "CLAUDE_CONFIG_DIR",
                    .reserved = "ANTHROPIC_BASE_URL ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN "
                                "CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CODE_USE_* CLAUDE_CODE_DISABLE_FILE_MENTIONS",
                    .escaping = "CLAUDE_CONFIG_DIR IS_SANDBOX CLAUDE_ENV_FILE CLAUDE_CODE_SHELL*",
                    .own = "ANTHROPIC_* CLAUDE*"},
      .check = check_claude_options,
      .has_shell = claude_has_shell};
  return rules;
}

}  // namespace trimus
