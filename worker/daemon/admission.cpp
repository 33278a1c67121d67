#include "worker/daemon/admission.h"

#include <fmt/core.h>

#include "shared/log/log.h"
#include "shared/text/units.h"
#include "worker/devices/detected_tags.h"
#include "worker/images/image_store.h"
#include "worker/programs/installation.h"
#include "worker/workspace/workspaces.h"

namespace trimus::worker {
namespace {

AdapterSupport local_support(const WorkerConfig& config, std::size_t companies_served,
                             const Isolation& host) {
  if (companies_served > 1) {
    return {
        .unavailable =
            "a local run can read its worker's keys, so a worker that serves several companies never enables "
            "it; use the sandbox adapter, or enrol a worker for one company"};
  }
  if (config.local_adapters == LocalAdapters::deny) {
    return {.unavailable =
                "local adapters are off; use the sandbox adapter, or start the worker with "
                "TRIMUS_LOCAL_ADAPTERS=allow on a trusted host"};
  }
  return host.support();
}

AdapterSupport confined_support(const ResourceLimits& defaults, const Isolation& isolation) {
  AdapterSupport support = isolation.support();
  const auto require = [&](bool wanted, bool enforced, const char* limit) {
    if (!wanted || enforced || support.unavailable) return;
    support.unavailable = fmt::format(
        "worker.toml sets defaults.{0} or ceilings.{0}, but the worker has no cgroup to enforce that with; "
        "delegate one to it (Delegate=yes in its systemd unit), or remove the setting",
        limit);
  };
  require(defaults.memory.has_value(), support.limits_memory, "memory");
  require(defaults.cpus.has_value(), support.limits_cpus, "cpus");
  return support;
}

std::uint64_t default_memory(const WorkerConfig& config) {
  return config.ceilings.memory.value_or(0) / 4 * 3;
}

// A cause that is already known, or the first broken row, stands for all.
void withhold_broken(HostProfile& profile) {
  for (const Finding& finding : profile.doctor) {
    if (finding.status != Finding::Status::broken) continue;
    const auto withhold = [&](std::optional<std::string>& cause) {
      if (!cause)
        cause = fmt::format("doctor found {} broken: {}; {}", finding.clause, finding.detail, finding.remedy);
    };
    if (finding.isolation == kImageIsolation) {
      withhold(profile.no_sandbox_images);
      continue;
    }
    if (finding.network.empty()) withhold(profile.adapters.at(parse_adapter(finding.adapter)).unavailable);
    // No probe goes on the owner's own networks, so `none` answers for them.
    for (auto& [network, cause] : profile.networks) {
      if (finding.network == (network == kEgressNetwork ? kEgressNetwork : kNoNetwork)) withhold(cause);
    }
  }
}

// An agent adapter needs its isolation, as doctor has left it, and its CLI.
void add_agent_adapters(HostProfile& profile, const ClisConfig& clis, const Environment& environment) {
  for (const Adapter adapter : worker_adapters()) {
    const std::optional<AgentCli> cli = cli_of(adapter);
    if (!cli) continue;
    AdapterSupport support = profile.adapters.at(isolation_of(adapter));
    try {
      if (!support.unavailable) find_installation(*cli, clis.of(*cli), environment);
    } catch (const RunRefused& refusal) {
      support.unavailable = refusal.what();
    }
    profile.adapters.emplace(adapter, std::move(support));
  }
}

// Never a local adapter, unless worker.toml says so.
std::optional<Adapter> likeliest_default(const HostProfile& profile) {
  for (const AgentCli cli : agent_clis()) {
    const Adapter adapter(cli, Adapter::sandbox);
    if (!profile.adapters.at(adapter).unavailable) return adapter;
  }
  return std::nullopt;
}

TaskSpec resolved(const TaskSpec& spec, Adapter adapter) {
  try {
    return spec.resolved_to(adapter);
  } catch (const InvalidInput& error) {
    throw RunRefused({reason::kRefusedByHost, fmt::format("this worker's default_adapter is {}: {}",
                                                          to_string(adapter), error.what())});
  }
}

}  // namespace

Admission::Admission(const WorkerConfig& config, const HostContext& host, std::set<CompanyId> companies,
                     const Isolations& isolations, std::vector<Finding> findings)
    : config_(config),
      environment_(host.environment),
      isolations_(isolations),
      companies_(std::move(companies)),
      devices_(config, host, companies_),
      profile_{.tags = config.tags,
               .slots = config.slots,
               .adapters = {{Adapter::local, local_support(config, companies_.size(), *isolations.host)},
                            {Adapter::sandbox, confined_support(config.defaults, *isolations.sandbox)},
                            {Adapter::docker, confined_support(config.docker_defaults, *isolations.docker)}},
               .ceilings = config.ceilings,
               .timeout_ceiling = config.timeout_ceiling,
               .no_workspaces = workspace_obstacle(host),
               .images = config.docker.images,
               .networks = isolations.docker->networks(),
               .sandbox_images = image_grants(config.sandbox, companies_),
               .no_sandbox_images = image_obstacle(config.sandbox, host)} {
  profile_.doctor = std::move(findings);
  withhold_broken(profile_);
  add_agent_adapters(profile_, config.clis, host.environment);
  for (auto& [adapter, support] : profile_.adapters) {
    if (!config.adapters.contains(adapter))
      support = {.unavailable = "it is not among `adapters` in worker.toml"};
  }
  profile_.default_adapter = config.default_adapter ? config.default_adapter : likeliest_default(profile_);
  profile_.detected_tags = detect_tags(devices_.added_to(profile_), config.clis, host.environment);
  profile_.reserved_for = config.reserved_for;
  profile_.agent_policy = config.clis.policy();
  profile_.memory = config.total_memory;
  if (const AdapterSupport& sandbox = profile_.adapters.at(Adapter::sandbox);
      !sandbox.unavailable && !sandbox.limits_memory) {
    log::info(
        "this worker has no cgroup for memory, so it ends a native sandbox that it sees holding more than {}",
        format_size(default_memory(config)));
  }
}

HostProfile Admission::advertisement() const { return devices_.advertised_in(profile_); }

void Admission::restrict(HostProfile& profile, const Guardrails& guardrails) const {
  if (guardrails.forbids_bypass) profile.agent_policy.forbids_bypass = true;
  for (auto& [adapter, support] : profile.adapters) {
    if (support.unavailable) continue;
    if (isolation_of(adapter) == Adapter::local && guardrails.local_adapters == LocalAdapters::deny) {
      support.unavailable =
          fmt::format("the coordinator has {}=deny; use a sandbox adapter", Guardrails::kLocalAdapters);
    } else if (const auto allowlist = guardrails.bearing_on(adapter).claude_allowlist) {
      const AgentCli cli = cli_of(adapter).value();
      CliConfig config = config_.clis.of(cli);
      config.binary_allowlist = allowlist;
      try {
        find_installation(cli, config, environment_);
      } catch (const RunRefused& refusal) {
        support.unavailable = fmt::format("by the coordinator's guardrails, {}", refusal.what());
      }
    }
  }
  if (!config_.default_adapter) profile.default_adapter = likeliest_default(profile);
}

AdmittedRun Admission::admit(const CompanyId& company, TaskSpec& spec, const Guardrails& guardrails) const {
  if (!companies_.contains(company)) {
    throw RunRefused(
        {reason::kRefusedByHost, "this worker was not enrolled for the company " + company.str()});
  }
  HostProfile equipped = devices_.added_to(profile_);
  restrict(equipped, guardrails);
  ClisConfig clis = config_.clis;
  if (guardrails.forbids_bypass) clis.forbids_bypass = true;
  if (const auto why = host_refusal(equipped, company, Requirements::of(spec))) {
    throw RunRefused({reason::kRefusedByHost, "this worker " + *why});
  }
  if (spec.adapter == Adapter::remote) spec = resolved(spec, equipped.default_adapter.value());
  const auto confined = [&](Isolation& isolation, const ResourceLimits& defaults) {
    AdmittedRun terms{.isolation = isolation, .limits = spec.config.limits.or_else(defaults), .clis = clis};
    // One run must not take the whole machine. Unless the file states a ceiling, which then is the default
    // too, the ceiling is the machine's memory.
    if (!terms.limits.memory)
      (isolation.support().limits_memory ? terms.limits.memory : terms.watched_memory) =
          default_memory(config_);
    if (terms.limits.cpus) terms.processors = processors_.take(*terms.limits.cpus);
    return terms;
  };
  const Adapter isolation = isolation_of(spec.adapter);
  if (isolation == Adapter::docker) return confined(*isolations_.docker, config_.docker_defaults);
  if (isolation != Adapter::local) return confined(*isolations_.sandbox, config_.defaults);
  AdmittedRun terms{.isolation = *isolations_.host, .limits = spec.config.limits, .clis = clis};
  for (const std::string& name : spec.volumes) {
    if (!equipped.volumes.at(name).writable)
      terms.notices.push_back("the volume " + name + " is read-only, but nothing holds a local run to that");
  }
  if (config_.local_adapters == LocalAdapters::warn || guardrails.local_adapters == LocalAdapters::warn) {
    const auto cli = cli_of(spec.adapter);
    terms.notices.push_back(fmt::format(
        "the {} adapter runs this task unconfined, with the worker's files and network; move to the "
        "{}sandbox adapter ({} has TRIMUS_LOCAL_ADAPTERS=warn)",
        to_string(spec.adapter), cli ? fmt::format("{}_", to_string(*cli)) : "",
        config_.local_adapters == LocalAdapters::warn ? "this worker" : "the coordinator"));
  }
  return terms;
}

}  // namespace trimus::worker
