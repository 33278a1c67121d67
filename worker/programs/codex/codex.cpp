#include "worker/programs/codex/codex.h"

#include "shared/base/invalid_input.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"

namespace trimus::worker {
namespace {

using enum Power;

#ifdef __aarch64__
constexpr const char* kRustTarget = "aarch64-unknown-linux-musl";
#else
constexpr const char* kRustTarget = "x86_64-unknown-linux-musl";
#endif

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

constexpr Mode kCodexModes[] = {
    {"read-only", harmless}, {"workspace-write", harmless}, {"danger-full-access", bypass}};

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
  if (argument.power == mode) std::erase_if(*argument.value, [](char c) { return c == '"' || c == '\''; });
  return argument;
}

// Without its helpers codex runs, and exits with 0, but every tool call fails.
CliFiles codex_files(const fs::path& program) {
  const fs::path directory = program.parent_path();
  const fs::path inner = directory.filename();
  CliFiles files{.root = directory.parent_path(),
                 .helpers = {inner / "codex-code-mode-host", inner / "codex-exec-server",
                             "codex-package.json", "codex-resources", "codex-path"}};
  if (files.root.filename() == kRustTarget) files.helpers.emplace_back("path");
  return files;
}

}  // namespace

const CliDescriptor& codex_descriptor() {
  static const fs::path vendor = fs::path("vendor") / kRustTarget;
  static const CliDescriptor descriptor{
      .cli = AgentCli::codex,
      .layout = {.npm_package = "@openai/codex",
                 .npm_binaries = {vendor / "bin/codex", vendor / "codex/codex"},
                 .files = codex_files},
      .arguments = {.flags = kCodexFlags, .modes = kCodexModes, .interpret = as_override},
      .variables = {.state_directory = "CODEX_HOME",
                    .reserved = "OPENAI_API_KEY OPENAI_BASE_URL CODEX_API_KEY TRIMUS_BROKER_KEY",
                    .escaping = "CODEX_HOME",
                    .own = "OPENAI_* CODEX_*",
                    .key = "CODEX_API_KEY"},
      .has_own_sandbox = true,
      .dialect = codex_dialect()};
  return descriptor;
}

}  // namespace trimus::worker
