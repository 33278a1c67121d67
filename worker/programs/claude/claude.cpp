#include "worker/programs/claude/claude.h"

namespace trimus::worker {
namespace {

using enum Power;

constexpr Flag kClaudeFlags[] = {
    {"--disallowedTools --disallowed-tools", Takes::several, harmless},
    {"--fallback-model", Takes::one, harmless},
    {"--system-prompt", Takes::one, harmless},
    {"--json-schema", Takes::one, harmless},
    {"--autocompact", Takes::one, harmless},
    {"--betas", Takes::several, harmless},
    {"--name -n", Takes::one, harmless},
    {"--verbose", Takes::nothing, harmless},
    {"--include-partial-messages", Takes::nothing, harmless},
    {"--forward-subagent-text", Takes::nothing, harmless},
    {"--exclude-dynamic-system-prompt-sections", Takes::nothing, harmless},
    {"--dangerously-skip-permissions", Takes::nothing, bypass},
    {"--permission-mode --inherit-permission-mode", Takes::one, mode},
    {"--allow-dangerously-skip-permissions", Takes::nothing, grant},
    {"--allowedTools --allowed-tools", Takes::several, grant},
    {"--add-dir", Takes::several, escape},
    {"--settings", Takes::one, escape},
    {"--managed-settings", Takes::one, escape},
    {"--setting-sources", Takes::one, escape},
    {"--mcp-config", Takes::several, escape},
    {"--plugin-dir", Takes::one, escape},
    {"--plugin-url", Takes::one, escape},
    {"--permission-prompt-tool", Takes::one, escape},
    {"--agents", Takes::one, escape},
    {"--model", Takes::one, reserved, "model"},
    {"--effort", Takes::one, reserved, "effort"},
    {"--max-turns", Takes::one, reserved, "max_turns"},
    {"--max-budget-usd", Takes::one, reserved, "max_budget_usd"},
    {"--tools", Takes::several, reserved, "allowed_tools"},
    {"--append-system-prompt --append-system-prompt-file", Takes::one, reserved, "instructions"},
    {"--print -p --output-format --input-format --resume -r --continue -c --session-id --fork-session "
     "--no-session-persistence",
     Takes::several, reserved},
};

constexpr Mode kClaudeModes[] = {
    {"default", harmless},  {"manual", harmless}, {"dontAsk", harmless},         {"plan", harmless},
    {"acceptEdits", grant}, {"auto", grant},      {"bypassPermissions", bypass},
};

}  // namespace

const CliDescriptor& claude_descriptor() {
  static const CliDescriptor descriptor{
      .cli = AgentCli::claude,
      .layout = {.npm_package = "@anthropic-ai/claude-code", .npm_binaries = {"claude"}},
      .arguments = {.flags = kClaudeFlags, .modes = kClaudeModes},
      .variables = {.state_directory = "CLAUDE_CONFIG_DIR",
                    .reserved = "ANTHROPIC_BASE_URL ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN "
                                "CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CODE_USE_* CLAUDE_CODE_DISABLE_FILE_MENTIONS",
                    .escaping = "CLAUDE_CONFIG_DIR IS_SANDBOX CLAUDE_ENV_FILE CLAUDE_CODE_SHELL*",
                    .own = "ANTHROPIC_* CLAUDE*"},
      .dialect = claude_dialect()};
  return descriptor;
}

}  // namespace trimus::worker
