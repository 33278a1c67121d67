#include "shared/clis/vetting.h"

#include <fmt/core.h>

#include <algorithm>

#include "shared/model/guardrails.h"
#include "shared/text/strings.h"

namespace trimus {
namespace {

constexpr const char* kGuard = Guardrails::kForbidBypass;

// Those of the shell and of common tools. Each CLI's rules add its own.
constexpr std::string_view kEscapingVariables =
    "HOME XDG_* PATH SHELL SHELLOPTS ENV BASH_* ZDOTDIR PS4 PROMPT_COMMAND LD_* NODE_OPTIONS BUN_* "
    "GIT_CONFIG* GIT_DIR GIT_EXEC_PATH GIT_EXTERNAL_DIFF GIT_PAGER GIT_SSH* PAGER RIPGREP_CONFIG_PATH";
constexpr std::string_view kHarmlessVariables =
    "LANG LANGUAGE LC_* TZ TERM CI NO_COLOR NODE_ENV RUST_LOG RUST_BACKTRACE GIT_AUTHOR_* GIT_COMMITTER_* "
    "PIP_INDEX_URL PIP_TRUSTED_HOST UV_INDEX_URL NPM_CONFIG_REGISTRY npm_config_registry GOPROXY "
    "DATABASE_URL TASK_* APP_* *_TOKEN *_KEY *_SECRET *_PASSWORD";

class Vetting {
 public:
  Vetting(const TaskSpec& spec, bool guarded, RulesOf rules_of)
      : spec_(spec),
        options_(spec.config.agent),
        cli_(cli_of(spec.adapter).value()),
        rules_of_(rules_of),
        rules_(*rules_of(cli_)),
        confined_(isolation_of(spec.adapter) != Adapter::local),
        guarded_(guarded) {}

  Vetted run(const std::set<std::string>& variables) {
    for (const auto& [key, command] :
         {std::pair("setup", &spec_.config.setup), {"check", &spec_.config.check}}) {
      if (!guarded_ || confined_ || command->empty()) continue;
      reject_setting(key, fmt::format("it would run on the host with no permission check, and "
                                      "{} is set; use {}_sandbox",
                                      kGuard, to_string(cli_)));
    }
    try {
      for (const Argument& argument : parse_arguments(rules_.arguments, options_.extra_args)) take(argument);
    } catch (const InvalidInput& error) {
      reject_setting("extra_args", error.what());
    }
    check_project_config();
    settle_permissions();
    rules_.check(options_, vetted_);
    const bool has_confined_shell =
        confined_ && rules_.has_shell != nullptr && rules_.has_shell(options_, vetted_);
    for (const std::string& name : variables) take_variable(name, has_confined_shell);
    if (!dropped_.empty()) {
      vetted_.notices.push_back(fmt::format("{} is set, so the worker dropped {}; the run goes on", kGuard,
                                            join({dropped_.begin(), dropped_.end()}, ", ")));
    }
    return std::move(vetted_);
  }

 private:
  bool any_cli_lists(std::string_view CliVariables::* list, std::string_view name) const {
    return std::ranges::any_of(agent_clis(), [&](AgentCli cli) {
      const CliRules* rules = rules_of_(cli);
      return rules != nullptr && is_among(rules->variables.*list, name);
    });
  }

  Power power_of_variable(std::string_view name) const {
    if (any_cli_lists(&CliVariables::reserved, name)) return Power::reserved;
    if (is_among(kEscapingVariables, name) || any_cli_lists(&CliVariables::escaping, name))
      return Power::escape;
    if (any_cli_lists(&CliVariables::own, name)) return Power::unknown;
    return is_among(kHarmlessVariables, name) ? Power::harmless : Power::unknown;
  }

  // Within the worker's sandbox, such a CLI can run no command in any other mode.
  bool needs_bypass() const { return rules_.has_own_sandbox && confined_; }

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
        vetted_.demands.arguments.insert(argument.name);
        break;
      case Power::harmless:
      case Power::grant:
        break;
    }
    if (argument.power != Power::harmless) vetted_.grants_permissions = true;
    vetted_.arguments.push_back(argument.word());
  }

  void take_mode(const Argument& argument) {
    std::vector<std::string> known;
    for (const Mode& mode : rules_.arguments.modes) {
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

  void take_variable(const std::string& name, bool has_confined_shell) {
    const Power power = power_of_variable(name);
    if (drops(power, "the variable " + name)) {
      vetted_.dropped_variables.insert(name);
      return;
    }
    // The state directory is made afresh for each turn, and a reply depends on it.
    const bool is_reserved = power == Power::reserved || any_cli_lists(&CliVariables::state_directory, name);
    if (is_reserved) {
      throw InvalidInput(
          fmt::format("the variable or secret {} is for the worker to set; leave it out, and give a "
                      "provider's key with `trimus secret set`",
                      name));
    }
    // A variable can make a command run, which is no gain to an agent that can run any in its sandbox.
    if (power == Power::harmless || (has_confined_shell && !any_cli_lists(&CliVariables::own, name))) return;
    vetted_.demands.variables.insert(name);
  }

  void check_project_config() const {
    if (!options_.project_config) return;
    if (!confined_) {
      reject_setting(
          "project_config",
          fmt::format("the repository's hooks and MCP servers would run on the host; use {}_sandbox",
                      to_string(cli_)));
    }
    if (guarded_) {
      reject_setting("project_config",
                     fmt::format("the repository's hooks and MCP servers would run with no permission check, "
                                 "and {} is set; leave --project-config out",
                                 kGuard));
    }
  }

  void settle_permissions() {
    const bool keeps = !options_.dangerously_skip_permissions.value_or(true);
    const bool skips = (options_.dangerously_skip_permissions.value_or(false) &&
                        !drops(Power::bypass, "dangerously_skip_permissions")) ||
                       bypass_argument_;
    if (skips && (keeps || vetted_.mode)) {
      reject_setting("extra_args", "the task asks both to skip permissions and to keep them; choose one");
    }

    if (needs_bypass()) {
      if (keeps || vetted_.mode) {
        reject_setting(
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
  RulesOf rules_of_;
  const CliRules& rules_;
  bool confined_;
  bool guarded_;
  bool bypass_argument_ = false;
  std::set<std::string> dropped_;
  Vetted vetted_;
};

}  // namespace

Vetted vet_task(const TaskSpec& spec, const std::set<std::string>& variables, bool forbids_bypass,
                RulesOf rules_of) {
  return Vetting(spec, forbids_bypass, rules_of).run(variables);
}

}  // namespace trimus
