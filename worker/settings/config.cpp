#include "worker/settings/config.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/json/document.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/settings/tools.h"

namespace trimus::worker {
namespace {

constexpr int kMaxSlots = 4096;
constexpr std::uint64_t kDefaultPids = 100;
constexpr std::uint64_t kDefaultPidsCeiling = 4096;
constexpr std::int64_t kKernelMaxPids = 4'194'304;
constexpr std::uint64_t kDefaultTmpfsSize = 64 * kMiB;
constexpr std::chrono::hours kMaxGrace{24};

// Gives a variable's or a flag's text to `read` as a Field, so that it is parsed as the file's values are,
// and a complaint starts with its name.
template <class Read>
void read_text(const std::string& name, const std::optional<std::string>& text, const Read& read) {
  if (!text) return;
  const Json value = *text;
  read(Field(value, name));
}

std::optional<fs::path> find_file(const RunFlags& flags, const Environment& environment) {
  if (flags.config) return *flags.config;
  if (const auto named = variable(environment, "TRIMUS_WORKER_CONFIG")) return *named;
  for (const fs::path& usual :
       {trimus_home(environment) / "worker.toml", fs::path("/etc/trimus/worker.toml")}) {
    // A dangling link counts as present: starting without the owner's limits would be worse than not
    // starting.
    if (fs::exists(fs::symlink_status(usual))) return usual;
  }
  return std::nullopt;
}

int read_slots(const Field& field) { return static_cast<int>(field.integer(1, kMaxSlots)); }

std::set<Adapter> read_adapters(const Field& field) {
  std::set<Adapter> adapters;
  for (const std::string& word : field.words())
    adapters.insert(field.blamed([&] { return parse_adapter(word); }));
  if (adapters.empty()) field.fail("must name at least one adapter");
  return adapters;
}

Adapter read_default_adapter(const Field& field, const WorkerConfig& config) {
  const Adapter adapter = field.parsed(parse_adapter);
  if (adapter == Adapter::remote || adapter == Adapter::lambda || adapter == Adapter::docker)
    field.fail("must be a local or sandbox adapter, such as claude_sandbox");
  if (!config.adapters.contains(adapter)) field.fail("must be among `adapters`");
  return adapter;
}

RunSettings read_run_settings(const Field& root) {
  RunSettings settings;
  if (const auto field = root.find("grace_seconds")) {
    settings.grace = field->duration();
    if (settings.grace > kMaxGrace) field->fail("must be at most " + format_duration(kMaxGrace));
  }
  if (const auto field = root.find("max_log_size")) {
    settings.max_log_size = field->size();
    if (settings.max_log_size < kKiB)
      field->fail("must be at least 1 KiB; write it with a unit, as in \"256m\"");
  }
  if (const auto field = root.find("max_denied_names")) {
    settings.max_denied_names = static_cast<std::size_t>(field->integer(1, 100'000));
  }
  return settings;
}

// Sets the defaults and ceilings that the file states, and no others.
void read_limits(const Field& root, WorkerConfig& config) {
  const Field defaults = root.section("defaults");
  defaults.allow_only({"memory", "cpus", "pids_limit", "tmp_size", "shm_size"});
  config.defaults = ResourceLimits::read(defaults);
  config.docker_defaults = config.defaults;

  const Field ceilings = root.section("ceilings");
  ceilings.allow_only({"memory", "cpus", "pids_limit", "tmp_size", "shm_size", "timeout_seconds"});
  config.ceilings = ResourceLimits::read(ceilings);
  if (const auto field = ceilings.find("timeout_seconds")) {
    config.timeout_ceiling = field->duration();
    if (config.timeout_ceiling->count() < 1)
      field->fail("must be at least 1 second; leave it out for no ceiling");
  }
}

void read_file_settings(const Field& root, WorkerConfig& config) {
  root.allow_only({"tags",          "slots",        "adapters",         "defaults",        "ceilings",
                   "grace_seconds", "max_log_size", "max_denied_names", "default_adapter", "claude",
                   "codex",         "sandbox",      "docker",           "egress",          "providers",
                   "reserved_for",  "gpus",         "volumes",          "workspaces",      "disk"});
  if (const auto field = root.find("tags")) config.tags = read_tags(*field);
  if (const auto field = root.find("reserved_for")) config.reserved_for = read_tags(*field);
  if (const auto field = root.find("slots")) config.slots = read_slots(*field);
  if (const auto field = root.find("adapters")) config.adapters = read_adapters(*field);
  if (const auto field = root.find("default_adapter"))
    config.default_adapter = read_default_adapter(*field, config);
  config.clis = {CliConfig::read(root.section("claude")), CliConfig::read(root.section("codex"))};
  read_limits(root, config);
  config.runs = read_run_settings(root);
  config.sandbox = SandboxConfig::read(root.section("sandbox"));
  config.docker = DockerConfig::read(root.section("docker"), {});
  config.workspaces = WorkspaceConfig::read(root.section("workspaces"));
  config.disk = DiskConfig::read(root.section("disk"));
  if (const auto field = root.find("gpus")) config.gpus = GpuConfig::read(*field);
  config.volumes = read_volumes(root.section("volumes"));
  config.egress = EgressConfig::read(root.section("egress"));
  config.providers = ProvidersConfig::read(root.section("providers"));
}

void apply_overrides(const RunFlags& flags, const Environment& environment, WorkerConfig& config) {
  const auto from_variable = [&](const char* name, const auto& read) {
    read_text(name, variable(environment, name), read);
  };
  const auto tags = [&](const Field& field) { config.tags = read_tags(field); };
  const auto slots = [&](const Field& field) { config.slots = read_slots(field); };
  const auto url = [&](const Field& field) { config.urls = field.parsed(http::Urls::parse); };

  from_variable("TRIMUS_WORKER_TAGS", tags);
  from_variable("TRIMUS_WORKER_SLOTS", slots);
  from_variable("TRIMUS_WORKER_URL", url);
  const Guardrails guardrails = Guardrails::of(environment);
  config.local_adapters = guardrails.local_adapters.value_or(LocalAdapters::deny);
  config.clis.forbids_bypass = guardrails.forbids_bypass;
  config.clis.claude.binary_allowlist = guardrails.claude_allowlist;
  const auto pids_limit = [&](ResourceLimits& defaults) {
    return [&](const Field& field) {
      defaults.pids_limit = static_cast<std::uint64_t>(field.integer(1, kKernelMaxPids));
      const ResourceLimits asked{.pids_limit = defaults.pids_limit};
      if (const auto excess = asked.exceeds(config.ceilings)) field.fail(*excess);
    };
  };
  from_variable("TRIMUS_SANDBOX_PIDS_LIMIT", pids_limit(config.defaults));
  from_variable("TRIMUS_DOCKER_PIDS_LIMIT", pids_limit(config.docker_defaults));

  if (!flags.tags.empty()) read_text("--tag", join(flags.tags, ","), tags);
  read_text("--slots", flags.slots, slots);
  read_text("--url", flags.url, url);
  for (const std::string& tool : flags.tools) add_tool(config.sandbox, tool, environment);
}

void fill_unstated_limits(const Machine& machine, WorkerConfig& config) {
  const ResourceLimits stated = config.ceilings;
  // A stated ceiling on memory or CPUs would mean nothing if asking for none got round it.
  const ResourceLimits unstated{
      .memory = stated.memory,
      .cpus = stated.cpus,
      .pids_limit = std::min(kDefaultPids, stated.pids_limit.value_or(kDefaultPids)),
      .tmp_size = std::min(kDefaultTmpfsSize, stated.tmp_size.value_or(kDefaultTmpfsSize)),
      .shm_size = std::min(kDefaultTmpfsSize, stated.shm_size.value_or(kDefaultTmpfsSize)),
  };
  config.defaults = config.defaults.or_else(unstated);
  config.docker_defaults = config.docker_defaults.or_else(unstated);
  config.ceilings = stated.or_else({
      .memory = machine.memory,
      .cpus = machine.cpus,
      .pids_limit =
          std::max({kDefaultPidsCeiling, *config.defaults.pids_limit, *config.docker_defaults.pids_limit}),
      .tmp_size = machine.memory / 2,
      .shm_size = machine.memory / 2,
  });
}

}  // namespace

Machine Machine::measure() {
  cpu_set_t usable;
  const long cpus = ::sched_getaffinity(0, sizeof usable, &usable) == 0 ? CPU_COUNT(&usable)
                                                                        : ::sysconf(_SC_NPROCESSORS_ONLN);
  return {.cpus = static_cast<int>(cpus),
          .memory = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES)) *
                    static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE))};
}

bool WorkerConfig::uses_isolation(Adapter plain) const {
  return std::ranges::any_of(adapters, [&](Adapter adapter) { return isolation_of(adapter) == plain; });
}

WorkerConfig WorkerConfig::load(const RunFlags& flags, const Environment& environment,
                                const Machine& machine) {
  const auto file = find_file(flags, environment);
  const Json document = file ? load_document(*file) : Json::object();
  const std::string origin = file ? printable(file->string()) + ": " : "";

  WorkerConfig config;
  config.file = file;
  config.slots = std::min(machine.cpus, kMaxSlots);
  try {
    read_file_settings(Field(document), config);
  } catch (const InvalidInput& error) {
    throw InvalidInput(origin + error.what());
  }
  // Read again with its variables, whose faults are not the file's.
  config.docker = DockerConfig::read(Field(document).section("docker"), environment);
  // Only a container can be given those options, and a sandbox without them might be the weaker one.
  if (!config.docker.security_options.empty() && !Field(document).section("sandbox").find("runtime")) {
    config.sandbox.runtime = SandboxRuntime::docker;
  }
  apply_overrides(flags, environment, config);
  fill_unstated_limits(machine, config);
  for (const ResourceLimits& defaults : {config.defaults, config.docker_defaults}) {
    if (const auto excess = defaults.exceeds(config.ceilings)) {
      throw InvalidInput(origin + "defaults: " + *excess + "; lower the default or raise the ceiling");
    }
  }
  // An adapter that is not offered should not make the worker claim a network.
  if (!config.adapters.contains(Adapter::docker)) config.docker.images.clear();
  return config;
}

}  // namespace trimus::worker
