#include "worker/programs/guardrails.h"

#include <fmt/core.h>

#include <algorithm>

#include "shared/model/guardrails.h"
#include "shared/text/strings.h"
#include "worker/broker/patterns.h"
#include "worker/programs/catalog.h"

namespace trimus::worker {
namespace {

constexpr const char* kGuard = Guardrails::kForbidBypass;

// Those of the shell and of common tools. Each CLI's descriptor adds its own.
constexpr std::string_view kEscapingVariables =
    "HOME XDG_* PATH SHELL SHELLOPTS ENV BASH_* ZDOTDIR PS4 PROMPT_COMMAND LD_* NODE_OPTIONS BUN_* "
    "GIT_CONFIG* GIT_DIR GIT_EXEC_PATH GIT_EXTERNAL_DIFF GIT_PAGER GIT_SSH* PAGER RIPGREP_CONFIG_PATH";
constexpr std::string_view kHarmlessVariables =
    "LANG LANGUAGE LC_* TZ TERM CI NO_COLOR NODE_ENV RUST_LOG RUST_BACKTRACE GIT_AUTHOR_* GIT_COMMITTER_* "
    "PIP_INDEX_URL PIP_TRUSTED_HOST UV_INDEX_URL NPM_CONFIG_REGISTRY npm_config_registry GOPROXY "
    "DATABASE_URL TASK_* APP_* *_TOKEN *_KEY *_SECRET *_PASSWORD";

bool any_cli_lists(std::string_view CliVariables::* list, std::string_view name) {
  return std::ranges::any_of(
      agent_clis(), [&](AgentCli cli) { return is_among(descriptor_of(cli).variables.*list, name); });
}

Power power_of_variable(std::string_view name) {
  if (any_cli_lists(&CliVariables::reserved, name)) return Power::reserved;
  if (is_among(kEscapingVariables, name) || any_cli_lists(&CliVariables::escaping, name))
    return Power::escape;
  if (any_cli_lists(&CliVariables::own, name)) return Power::unknown;
  return is_among(kHarmlessVariables, name) ? Power::harmless : Power::unknown;
}

class Vetting {
 public:
  Vetting(const TaskSpec& spec, const ClisConfig& config)
      : spec_(spec),
        options_(spec.config.agent),
        cli_(cli_of(spec.adapter).value()),
        descriptor_(descriptor_of(cli_)),
        config_(config.of(cli_)),
        confined_(isolation_of(spec.adapter) != Adapter::local),
        guarded_(config.forbids_bypass) {}

  Vetted run(const std::set<std::string>& variables) {
    if (guarded_ && !confined_ && !spec_.config.setup.empty()) {
      refuse_setting("setup", fmt::format("it would run on the host with no permission check, and "
                                          "{} is set; use {}_sandbox",
                                          kGuard, to_string(cli_)));
    }
    try {
      for (const Argument& argument : parse_arguments(descriptor_.arguments, options_.extra_args))
        take(argument);
    } catch (const InvalidInput& error) {
      refuse_setting("extra_args", error.what());
    }
    for (const std::string& name : variables) take_variable(name);
    settle_permissions();
    if (!dropped_.empty()) {
      vetted_.notices.push_back(fmt::format("{} is set, so the worker dropped {}; the run goes on", kGuard,
                                            join({dropped_.begin(), dropped_.end()}, ", ")));
    }
    return std::move(vetted_);
  }

 private:
  // Within the worker's sandbox, such a CLI can run no command in any other mode.
  bool needs_bypass() const { return descriptor_.has_own_sandbox && confined_; }

  // Whether the guard takes it away.
  bool drops(Power power, const std::string& what) {
    if (!guarded_ || (power != Power::bypass && power != Power::grant && power != Power::escape))
      return false;
    if (power == Power::bypass && needs_bypass()) return false;
    dropped_.insert(what);
    return true;
  }

  void take(const Argument& argument) {
    if (drops(argument.power, argument.name)) return;
    switch (argument.power) {
      case Power::bypass:
        if (argument.value) throw InvalidInput(argument.name + " takes no value");
        bypass_argument_ = true;
        return;
      case Power::mode:
        take_mode(argument);
        return;
      case Power::reserved:
        throw InvalidInput(argument.name +
                           (argument.instead.empty()
                                ? " is for the worker to decide; leave it out"
                                : fmt::format(" has a key of its own; use `{}`", argument.instead)));
      case Power::escape:
      case Power::unknown:
        if (is_one_of(argument.name, config_.allowed_args)) break;
        throw InvalidInput(
            fmt::format("{} is not allowed here; the host's owner can add it to {}.allowed_args in "
                        "worker.toml",
                        quote(argument.name), to_string(cli_)));
      case Power::harmless:
      case Power::grant:
        break;
    }
    if (argument.power != Power::harmless) vetted_.grants_permissions = true;
    vetted_.arguments.push_back(argument.word());
  }

  void take_mode(const Argument& argument) {
    std::vector<std::string> known;
    for (const Mode& mode : descriptor_.arguments.modes) {
      known.emplace_back(mode.name);
      if (to_lower(mode.name) != to_lower(trim(*argument.value))) continue;
      if (drops(mode.power, fmt::format("{} {}", argument.name, mode.name))) return;
      if (mode.power == Power::bypass) {
        bypass_argument_ = true;
      } else {
        vetted_.mode = mode.name;
        if (mode.power == Power::grant) vetted_.grants_permissions = true;
      }
      return;
    }
    throw InvalidInput(fmt::format("{} has no mode {}; {}", argument.name, quote(*argument.value),
                                   suggest(*argument.value, known)));
  }

  void take_variable(const std::string& name) {
    const Power power = power_of_variable(name);
    if (drops(power, "the variable " + name)) {
      vetted_.dropped_variables.insert(name);
      return;
    }
    // The state directory is made afresh for each turn, and a reply depends on it.
    const bool is_reserved = power == Power::reserved || any_cli_lists(&CliVariables::state_directory, name);
    if (power == Power::harmless || (!is_reserved && is_one_of(name, config_.allowed_env))) return;
    const std::string remedy =
        is_reserved
            ? "is for the worker to set; leave it out, and give a provider's key with `trimus secret set`"
            : fmt::format(
                  "is not allowed for {0} here; start its name with TASK_, or have the host's owner "
                  "add it to {0}.allowed_env in worker.toml",
                  to_string(cli_));
    throw RunRefused({reason::kRefusedByHost, fmt::format("the variable or secret {} {}", name, remedy)});
  }

  void settle_permissions() {
    const bool keeps = !options_.dangerously_skip_permissions.value_or(true);
    const bool skips = (options_.dangerously_skip_permissions.value_or(false) &&
                        !drops(Power::bypass, "dangerously_skip_permissions")) ||
                       bypass_argument_;
    if (skips && (keeps || vetted_.mode)) {
      refuse_setting("extra_args", "the task asks both to skip permissions and to keep them; choose one");
    }

    if (needs_bypass()) {
      if (keeps || vetted_.mode) {
        refuse_setting(
            vetted_.mode ? "extra_args" : "dangerously_skip_permissions",
            fmt::format(
                "{}'s own sandbox cannot be nested in the worker's, which takes its place; leave it out",
                to_string(cli_)));
      }
      vetted_.bypass = true;
      return;
    }
    const bool by_default = confined_ && !skips && !keeps && !vetted_.mode && !options_.allowed_tools;
    vetted_.bypass =
        by_default ? !drops(Power::bypass, "the sandbox's default of skipping permissions") : skips;
    if (options_.allowed_tools && !options_.allowed_tools->empty())
      vetted_.may_preapprove = !drops(Power::grant, "the advance approval of allowed_tools");
  }

  const TaskSpec& spec_;
  const AgentOptions& options_;
  AgentCli cli_;
  const CliDescriptor& descriptor_;
  const CliConfig& config_;
  bool confined_;
  bool guarded_;
  bool bypass_argument_ = false;
  std::set<std::string> dropped_;
  Vetted vetted_;
};

}  // namespace

Vetted vet(const TaskSpec& spec, const std::set<std::string>& variables, const ClisConfig& config) {
  return Vetting(spec, config).run(variables);
}

}  // namespace trimus::worker
