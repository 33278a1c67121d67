#include "shared/clis/rules.h"
#include "shared/json/document.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus {
namespace {

// The kernel takes 128 KiB for one argument.
constexpr std::size_t kMaxInstructions = 120 * kKiB;

constexpr Flag kCodexFlags[] = {
    {"--config -c", Takes::one, Power::unknown},
    {"--enable", Takes::one, Power::unknown},
    {"--disable", Takes::one, Power::unknown},
    {"--dangerously-bypass-approvals-and-sandbox --yolo", Takes::nothing, Power::bypass},
    {"--sandbox -s", Takes::one, Power::mode},
    {"--profile -p", Takes::one, Power::escape},
    {"--add-dir", Takes::one, Power::escape},
    {"--cd -C", Takes::one, Power::escape},
    {"--trust", Takes::nothing, Power::escape},
    {"--dangerously-bypass-hook-trust", Takes::nothing, Power::escape},
    {"--approve-for-me --not-so-yolo", Takes::nothing, Power::escape},
    {"--output-last-message -o", Takes::one, Power::escape},
    {"--model -m", Takes::one, Power::reserved, "model"},
    {"--json-schema", Takes::one, Power::reserved, "json_schema"},
    {"--json --skip-git-repo-check --ephemeral --oss --local-provider --last", Takes::several,
     Power::reserved},
};

// By the first part of the key.
constexpr Flag kCodexOverrides[] = {
    {"model_reasoning_summary model_verbosity model_context_window model_auto_compact_token_limit "
     "project_doc_max_bytes tool_output_token_limit",
     Takes::one, Power::harmless},
    {"sandbox_mode", Takes::one, Power::mode},
    {"default_permissions permissions sandbox_workspace_write approval_policy approvals_reviewer projects "
     "profile profiles mcp_servers notify hooks features shell_environment_policy",
     Takes::one, Power::escape},
    {"model", Takes::one, Power::reserved, "model"},
    {"model_reasoning_effort", Takes::one, Power::reserved, "effort"},
    {"developer_instructions", Takes::one, Power::reserved, "instructions"},
    {"model_provider model_providers", Takes::one, Power::reserved},
};

constexpr Mode kCodexModes[] = {{"read-only", Power::harmless},
                                {"workspace-write", Power::harmless},
                                {"danger-full-access", Power::bypass}};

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
  Argument argument{.name = "-c " + key,
                    .value = std::string(trim(text.substr(equals + 1))),
                    .spelling = "--config=" + key};
  if (const Flag* known = find_flag(kCodexOverrides, table)) {
    argument.power = known->power;
    argument.instead = known->instead;
  }
  if (argument.power == Power::mode)
    std::erase_if(*argument.value, [](char c) { return c == '"' || c == '\''; });
  return argument;
}

void check_codex_options(const AgentOptions& options, const Vetted& vetted) {
  if (options.allowed_tools) {
    reject_setting("allowed_tools",
                   "codex cannot be limited to some of its tools; leave it out, or use claude");
  }
  if (options.instructions && toml_string(*options.instructions).size() > kMaxInstructions) {
    reject_setting("instructions",
                   "codex takes up to " + format_size(kMaxInstructions) + "; move the rest to the prompt");
  }
  if (options.json_schema && vetted.value_of("--output-schema"))
    reject_setting("json_schema", "extra_args has --output-schema too; keep one");
}

bool codex_has_shell(const AgentOptions& /*options*/, const Vetted& /*vetted*/) { return true; }

}  // namespace

const CliRules& codex_rules() {
  static const CliRules rules{
      .arguments = {.flags = kCodexFlags, .modes = kCodexModes, .interpret = as_override},
      .variables = {.state_directory = "CODEX_HOME",
                    .reserved = "OPENAI_API_KEY OPENAI_BASE_URL CODEX_API_KEY TRIMUS_BROKER_KEY",
                    .escaping = "CODEX_HOME",
                    .own = "OPENAI_* CODEX_*",
                    .key = "CODEX_API_KEY"},
      .check = check_codex_options,
      .has_shell = codex_has_shell,
      .has_own_sandbox = true};
  return rules;
}

}  // namespace trimus
