#include "worker/programs/base/arguments.h"

#include <algorithm>
#include <span>

#include "shared/base/invalid_input.h"
#include "shared/text/strings.h"

namespace trimus::worker {
namespace {

using enum Power;

enum class Takes { nothing, one, several };

struct Flag {
  std::string_view spellings;  // Separated by spaces. The first is the one that is passed on.
  Takes takes;
  Power power;
  std::string_view instead = {};
};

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

constexpr Flag kCodexFlags[] = {
    {"--config -c", Takes::one, unknown},
    {"--enable", Takes::one, unknown},
    {"--disable", Takes::one, unknown},
    {"--dangerously-bypass-approvals-and-sandbox --yolo", Takes::nothing, bypass},
    {"--sandbox -s", Takes::one, mode},
    {"--profile -p", Takes::one, escape},
    {"--add-dir", Takes::one, escape},
    {"--cd -C", Takes::one, escape},
    {"--trust", Takes::nothing, escape},
    {"--dangerously-bypass-hook-trust", Takes::nothing, escape},
    {"--approve-for-me --not-so-yolo", Takes::nothing, escape},
    {"--output-last-message -o", Takes::one, escape},
    {"--model -m", Takes::one, reserved, "model"},
    {"--json --skip-git-repo-check --ephemeral --oss --local-provider --last", Takes::several, reserved},
};

// By the first part of the key.
constexpr Flag kCodexOverrides[] = {
    {"model_reasoning_summary model_verbosity model_context_window model_auto_compact_token_limit "
     "project_doc_max_bytes tool_output_token_limit",
     Takes::one, harmless},
    {"sandbox_mode", Takes::one, mode},
    {"default_permissions permissions sandbox_workspace_write approval_policy approvals_reviewer projects "
     "profile "
     "profiles mcp_servers notify hooks features shell_environment_policy",
     Takes::one, escape},
    {"model", Takes::one, reserved, "model"},
    {"model_reasoning_effort", Takes::one, reserved, "effort"},
    {"developer_instructions", Takes::one, reserved, "instructions"},
    {"model_provider model_providers", Takes::one, reserved},
};

constexpr std::string_view kReservedVariables =
    "ANTHROPIC_BASE_URL ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CODE_USE_* "
    "CLAUDE_CODE_DISABLE_FILE_MENTIONS OPENAI_API_KEY OPENAI_BASE_URL CODEX_API_KEY TRIMUS_BROKER_KEY";
constexpr std::string_view kEscapingVariables =
    "CLAUDE_CONFIG_DIR CODEX_HOME HOME XDG_* PATH SHELL SHELLOPTS ENV BASH_* ZDOTDIR PS4 PROMPT_COMMAND LD_* "
    "NODE_OPTIONS BUN_* IS_SANDBOX CLAUDE_ENV_FILE CLAUDE_CODE_SHELL* GIT_CONFIG* GIT_DIR GIT_EXEC_PATH "
    "GIT_EXTERNAL_DIFF GIT_PAGER GIT_SSH* PAGER RIPGREP_CONFIG_PATH";
constexpr std::string_view kVariablesOfTheClis = "ANTHROPIC_* CLAUDE* OPENAI_* CODEX_*";
constexpr std::string_view kHarmlessVariables =
    "LANG LANGUAGE LC_* TZ TERM CI NO_COLOR NODE_ENV RUST_LOG RUST_BACKTRACE GIT_AUTHOR_* GIT_COMMITTER_* "
    "PIP_INDEX_URL PIP_TRUSTED_HOST UV_INDEX_URL NPM_CONFIG_REGISTRY npm_config_registry GOPROXY "
    "DATABASE_URL "
    "TASK_* APP_* *_TOKEN *_KEY *_SECRET *_PASSWORD";

bool is_among(std::string_view patterns, std::string_view word) {
  return std::ranges::any_of(split(patterns, ' '),
                             [&](const std::string& pattern) { return matches_glob(pattern, word); });
}

const Flag* find_flag(std::span<const Flag> table, std::string_view name) {
  const auto flag =
      std::ranges::find_if(table, [&](const Flag& entry) { return is_among(entry.spellings, name); });
  return flag == table.end() ? nullptr : &*flag;
}

// `--flag`, `--flag=value`, `-f`, `-fvalue` or `-f=value`.
Argument split_word(const std::string& word) {
  if (word.size() < 2 || word.front() != '-' || word == "--") {
    throw InvalidInput(quote(word) + " is not a flag; join a value to its flag, as in --flag=value");
  }
  const std::size_t end = word[1] == '-' ? word.find('=') : 2;
  if (end >= word.size()) return {.name = word};
  return {.name = word.substr(0, end), .value = word.substr(word[end] == '=' ? end + 1 : end)};
}

// codex's three ways to override its configuration become one.
Argument as_override(const Argument& flag) {
  const std::string text = flag.name == "--config"
                               ? *flag.value
                               : "features." + *flag.value + (flag.name == "--enable" ? "=true" : "=false");
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos) throw InvalidInput("-c takes KEY=VALUE, not " + quote(text));
  const std::string key(trim(text.substr(0, equals)));
  const std::string table = key.substr(0, key.find('.'));
  if (table.empty() ||
      table.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    throw InvalidInput(quote(key) + " is not a key of codex's configuration");
  }
  Argument argument{.name = "-c " + key, .value = std::string(trim(text.substr(equals + 1)))};
  if (const Flag* known = find_flag(kCodexOverrides, table)) {
    argument.power = known->power;
    argument.instead = known->instead;
  }
  if (argument.power == mode) std::erase_if(*argument.value, [](char c) { return c == '"' || c == '\''; });
  return argument;
}

}  // namespace

std::string Argument::word() const {
  const std::string flag = name.starts_with("-c ") ? "--config=" + name.substr(3) : name;
  return value ? flag + "=" + *value : flag;
}

std::vector<Argument> parse_arguments(AgentCli cli, const std::vector<std::string>& words) {
  const auto table = cli == AgentCli::claude ? std::span<const Flag>(kClaudeFlags) : kCodexFlags;
  std::vector<Argument> arguments;
  for (auto next = words.begin(); next != words.end();) {
    Argument argument = split_word(*next++);
    const Flag* flag = find_flag(table, argument.name);
    if (flag == nullptr) {
      // Short flags can be bundled, so a second could hide in the value of the first.
      if (argument.name[1] != '-')
        throw InvalidInput(quote(argument.name) + " is not known; write the long flag");
      arguments.push_back(std::move(argument));
      continue;
    }
    argument.power = flag->power;
    argument.instead = flag->instead;
    if (flag->power != reserved) argument.name = flag->spellings.substr(0, flag->spellings.find(' '));
    if (flag->takes == Takes::nothing && argument.value && flag->power != bypass)
      throw InvalidInput(argument.name + " takes no value");
    if (flag->takes != Takes::nothing && !argument.value && flag->power != reserved) {
      if (next == words.end()) throw InvalidInput(argument.name + " needs a value");
      argument.value = *next++;
    }
    arguments.push_back(flag->power == unknown ? as_override(argument) : argument);
    if (flag->power == reserved) break;  // It will be refused, whatever follows.
    while (flag->takes == Takes::several && next != words.end() && !next->starts_with('-')) {
      argument.value = *next++;
      arguments.push_back(argument);
    }
  }
  return arguments;
}

Power power_of_variable(std::string_view name) {
  if (is_among(kReservedVariables, name)) return reserved;
  if (is_among(kEscapingVariables, name)) return escape;
  return !is_among(kVariablesOfTheClis, name) && is_among(kHarmlessVariables, name) ? harmless : unknown;
}

}  // namespace trimus::worker
