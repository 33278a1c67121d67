#include "worker/programs/guardrails.h"

#include <fmt/core.h>

#include <algorithm>

#include "shared/model/guardrails.h"
#include "shared/text/strings.h"
#include "worker/isolation/isolation.h"
#include "worker/programs/base/arguments.h"

namespace trimus::worker {
namespace {

constexpr const char* kGuard = Guardrails::kForbidBypass;

struct Mode {
  AgentCli cli;
  std::string_view name;
  Power power;
};

constexpr Mode kModes[] = {{AgentCli::claude, "default", Power::harmless},
                           {AgentCli::claude, "manual", Power::harmless},
                           {AgentCli::claude, "dontAsk", Power::harmless},
                           {AgentCli::claude, "plan", Power::harmless},
                           {AgentCli::claude, "acceptEdits", Power::grant},
                           {AgentCli::claude, "auto", Power::grant},
                           {AgentCli::claude, "bypassPermissions", Power::bypass},
                           {AgentCli::codex, "read-only", Power::harmless},
                           {AgentCli::codex, "workspace-write", Power::harmless},
                           {AgentCli::codex, "danger-full-access", Power::bypass}};

bool matches_any(const std::vector<std::string>& patterns, std::string_view word) {
  return std::ranges::any_of(patterns,
                             [&](const std::string& pattern) { return matches_glob(pattern, word); });
}

class Vetting {
 public:
  Vetting(const TaskSpec& spec, const ClisConfig& config)
      : spec_(spec),
        options_(spec.config.agent),
        cli_(cli_of(spec.adapter).value()),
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
      for (const Argument& argument : parse_arguments(cli_, options_.extra_args)) take(argument);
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
  // Within the worker's sandbox, codex can run no command in any other mode.
  bool needs_bypass() const { return cli_ == AgentCli::codex && confined_; }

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
        if (matches_any(config_.allowed_args, argument.name)) break;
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
    for (const Mode& mode : kModes) {
      if (mode.cli != cli_) continue;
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
    const bool is_reserved = power == Power::reserved || name == "CLAUDE_CONFIG_DIR" || name == "CODEX_HOME";
    if (power == Power::harmless || (!is_reserved && matches_any(config_.allowed_env, name))) return;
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
            "codex's own sandbox cannot be nested in the worker's, which takes its place; leave it out");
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

void refuse_setting(std::string_view key, std::string_view why) {
  throw RunRefused({reason::kRefusedByHost, fmt::format("adapter_config.{}: {}", key, why)});
}

}  // namespace trimus::worker
