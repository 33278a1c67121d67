#include "worker/settings/config.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "shared/http/proxying.h"
#include "shared/json/document.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/settings/sized_config.h"

namespace trimus::worker {
namespace {

constexpr int kMaxSlots = 4096;
constexpr SizedLimits kBuiltInLimits{
    .defaults = {.pids_limit = 100, .tmp_size = 64 * kMiB, .shm_size = 64 * kMiB}, .pids_ceiling = 4096};
constexpr std::int64_t kKernelMaxPids = 4'194'304;
constexpr std::chrono::hours kMaxGrace{24};

bool wants_machine_sizes(const Flags& flags) {
  const std::string sizes = flag_text(flags, "--sizes").value_or("built-in");
  if (sizes != "built-in" && sizes != "machine") throw InvalidInput("--sizes: must be built-in or machine");
  return sizes == "machine";
}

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

void read_pids_limit(const Field& field, const ResourceLimits& ceilings, ResourceLimits& defaults) {
  defaults.pids_limit = static_cast<std::uint64_t>(field.integer(1, kKernelMaxPids));
  if (const auto excess = ResourceLimits{.pids_limit = defaults.pids_limit}.exceeds(ceilings))
    field.fail(*excess);
}

template <auto kMember>
SettingRow<WorkerConfig> section(const char* key) {
  using Config = std::remove_cvref_t<decltype(WorkerConfig().*kMember)>;
  return {key, "", "", [](auto& f, auto& c) { c.*kMember = read_keys(Config::table(), f); },
          describe_rows(Config::table())};
}

SettingsTable<WorkerConfig> with_cli_sections(SettingsTable<WorkerConfig> table) {
  for (const AgentCli cli : agent_clis())
    table.push_back(
        {std::string(to_string(cli)).c_str(), "", "A section. See [adapters](adapters.md#on-the-worker)"});
  return table;
}

const SettingsTable<WorkerConfig> kWorkerTable = with_cli_sections({
    {"--config=FILE TRIMUS_WORKER_CONFIG", "TRIMUS_HOME/worker.toml, else /etc/trimus/worker.toml",
     "The file of settings"},
    {"tags --tag=TAG... TRIMUS_WORKER_TAGS", "",
     "A tag of this worker, in place of the file's. A task comes here only if the worker has all of its "
     "tags",
     [](auto& f, auto& c) { c.tags = read_tags(f); }},
    {"reserved_for", "", "A task comes here only if it asks for one of these tags. GPUs count as `gpu`",
     [](auto& f, auto& c) { c.reserved_for = read_tags(f); }},
    {"slots --slots=N TRIMUS_WORKER_SLOTS", "the number of CPUs", "How many tasks to run at once",
     [](auto& f, auto& c) { c.slots = static_cast<int>(f.integer(1, kMaxSlots)); }},
    {"--sizes=KIND", "built-in",
     "With `machine`, the slots and limits that the file leaves out are those of `trimus dev`. See "
     "[limits](worker.md#limits)"},
    {"--url=URL TRIMUS_WORKER_URL", "where this host joined it",
     "Where the coordinator is, or several with commas between. They must have the same CA",
     [](auto& f, auto& c) { c.urls = f.parsed(http::Urls::parse); }},
    {"--tool=PROGRAM...", "",
     "A program of this host's for sandboxes to use. See [setup](setup.md#your-own-programs)"},
    {"adapters", "all",
     "The adapters that the host accepts. The local ones also need `TRIMUS_LOCAL_ADAPTERS`",
     [](auto& f, auto& c) { c.adapters = read_adapters(f); }},
    {"default_adapter",
     "the first sandbox adapter of an agent CLI that is offered, starting with claude_sandbox",
     "What runs a `remote` task", [](auto& f, auto& c) { c.default_adapter = read_default_adapter(f, c); }},
    {"grace_seconds", "10", "From SIGTERM to SIGKILL, on timeout or cancel",
     [](auto& f, auto& c) {
       c.runs.grace = f.duration();
       if (c.runs.grace > kMaxGrace) f.fail("must be at most " + format_duration(kMaxGrace));
     }},
    {"max_log_size", "256 MiB",
     "A longer log [keeps its start and its end](tasks.md#long-logs). The run goes on",
     [](auto& f, auto& c) {
       c.runs.max_log_size = f.size();
       if (c.runs.max_log_size < kKiB) f.fail("must be at least 1 KiB; write it with a unit, as in \"256m\"");
     }},
    {"max_denied_names", "1000", "The denials listed for a run. The rest are counted under the name `*`",
     [](auto& f, auto& c) { c.runs.max_denied_names = static_cast<std::size_t>(f.integer(1, 100'000)); }},
    {"TRIMUS_LOCAL_ADAPTERS", "deny",
     "`warn` or `allow` turns on the [local adapters](adapter-isolation.md#the-local-adapters)"},
    {"TRIMUS_FORBID_DANGEROUS_CLAUDE_PERMISSIONS", "", "See [guardrails](adapters.md#guardrails)"},
    {"TRIMUS_CLAUDE_BINARY_ALLOWLIST", "", "See [guardrails](adapters.md#guardrails)"},
    {"defaults.memory", "the stated ceiling, else three quarters of `total_memory`",
     "The memory of a task that states no [limit](worker.md#limits)"},
    {"defaults.cpus", "the stated ceiling, else no limit", "The same for CPUs"},
    {"defaults.pids_limit", "100", "The same for processes"},
    {"TRIMUS_SANDBOX_PIDS_LIMIT", "", "Overrides `defaults.pids_limit` for sandboxes",
     [](auto& f, auto& c) { read_pids_limit(f, c.ceilings, c.defaults); }},
    {"TRIMUS_DOCKER_PIDS_LIMIT", "", "Overrides it for the `docker` adapter",
     [](auto& f, auto& c) { read_pids_limit(f, c.ceilings, c.docker_defaults); }},
    {"defaults.tmp_size", "64 MiB", "The size of /tmp for a task that states none"},
    {"defaults.shm_size", "64 MiB", "The same for /dev/shm"},
    {"total_memory", "the machine's memory",
     "The memory that [all runs together](routing.md#memory) may ask for",
     [](auto& f, auto& c) {
       c.total_memory = f.size();
       if (c.total_memory < 64 * kMiB) f.fail(R"(must be at least 64 MiB; give a unit, as in "16g")");
     }},
    {"ceilings.memory", "`total_memory`", "The most memory that a task may ask for"},
    {"ceilings.cpus", "the machine's CPUs", "The most CPUs"},
    {"ceilings.pids_limit", "4096", "The most processes"},
    {"ceilings.tmp_size", "half the machine's memory", "The largest /tmp"},
    {"ceilings.shm_size", "half the machine's memory", "The largest /dev/shm"},
    {"ceilings.timeout_seconds", "", "The longest timeout",
     [](auto& f, auto& c) {
       c.timeout_ceiling = f.duration();
       if (f.duration().count() < 1) f.fail("must be at least 1 second; leave it out for no ceiling");
     }},
    {"providers", "", "A section. See [providers](providers.md#settings)",
     [](auto& f, auto& c) { c.providers = ProvidersConfig::read(f); }},
    {"volumes", "", "A section. See [volumes](volumes.md)",
     [](auto& f, auto& c) { c.volumes = read_volumes(f); }},
    section<&WorkerConfig::sandbox>("sandbox"),
    section<&WorkerConfig::docker>("docker"),
    section<&WorkerConfig::egress>("egress"),
    section<&WorkerConfig::workspaces>("workspaces"),
    section<&WorkerConfig::disk>("disk"),
    {"gpus", "", "", [](auto& f, auto& c) { c.gpus = GpuConfig::read(f); },
     describe_rows(GpuConfig::table())},
});

void fill_unstated_limits(const Machine& machine, const SizedLimits& usual, WorkerConfig& config) {
  const ResourceLimits stated = config.ceilings;
  const auto usual_within_ceiling = [&](auto limit) {
    return std::min((usual.defaults.*limit).value_or(0), (stated.*limit).value_or(UINT64_MAX));
  };
  // A stated ceiling on memory or CPUs would mean nothing if asking for none got round it.
  const ResourceLimits unstated{
      .memory = stated.memory,
      .cpus = stated.cpus,
      .pids_limit = usual_within_ceiling(&ResourceLimits::pids_limit),
      .tmp_size = usual_within_ceiling(&ResourceLimits::tmp_size),
      .shm_size = usual_within_ceiling(&ResourceLimits::shm_size),
  };
  config.defaults = config.defaults.or_else(unstated);
  config.docker_defaults = config.docker_defaults.or_else(unstated);
  if (stated.memory > config.total_memory.value_or(UINT64_MAX))
    throw InvalidInput("ceilings.memory is above total_memory; lower the one, or raise the other");
  if (!config.total_memory) config.total_memory = std::max(machine.memory, stated.memory.value_or(0));
  config.ceilings = stated.or_else({
      .memory = config.total_memory,
      .cpus = machine.cpus,
      .pids_limit =
          std::max({usual.pids_ceiling, *config.defaults.pids_limit, *config.docker_defaults.pids_limit}),
      .tmp_size = machine.memory / 2,
      .shm_size = machine.memory / 2,
  });
}

}  // namespace

std::vector<SettingInfo> describe_settings() { return describe_rows(kWorkerTable); }

std::optional<fs::path> find_config_file(const Flags& flags, const Environment& environment,
                                         const fs::path& system_file) {
  if (const auto named = flag_text(flags, "--config")) return *named;
  if (const auto named = variable(environment, "TRIMUS_WORKER_CONFIG")) return *named;
  // A dangling link counts as present: starting without the owner's limits would be worse than not starting.
  const auto is_present = [](const fs::path& file) { return fs::exists(fs::symlink_status(file)); };
  fs::path own_file = trimus_home(environment) / "worker.toml";
  if (!is_present(own_file)) return is_present(system_file) ? std::optional(system_file) : std::nullopt;
  // What `join` wrote must not hide what the host's owner has written since.
  if (fs::is_regular_file(own_file) && ::access(own_file.c_str(), R_OK) == 0 &&
      is_unedited_sized_config(read_file(own_file)) && is_present(system_file)) {
    return system_file;
  }
  return own_file;
}

Machine Machine::measure() {
  cpu_set_t usable;
  const long cpus = ::sched_getaffinity(0, sizeof usable, &usable) == 0 ? CPU_COUNT(&usable)
                                                                        : ::sysconf(_SC_NPROCESSORS_ONLN);
  Machine machine{.cpus = static_cast<int>(cpus),
                  .memory = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES)) *
                            static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE))};
  for (const char* file : {"/proc/sys/kernel/pid_max", "/proc/sys/kernel/threads-max"}) {
    if (std::uint64_t most = 0; std::ifstream(file) >> most)
      machine.max_processes = std::min(machine.max_processes, most);
  }
  return machine;
}

bool WorkerConfig::uses_isolation(Adapter plain) const {
  return std::ranges::any_of(adapters, [&](Adapter adapter) { return isolation_of(adapter) == plain; });
}

WorkerConfig WorkerConfig::load(const Flags& flags, const Environment& environment, const Machine& machine) {
  const auto file = find_config_file(flags, environment);
  const Json document = file ? load_document(*file) : Json::object();
  const std::string origin = file ? printable(file->string()) + ": " : "";

  WorkerConfig config;
  config.file = file;
  const bool sized = wants_machine_sizes(flags);
  // Agents mostly wait, so even a small machine can hold a few.
  config.slots = sized ? std::clamp(machine.cpus, 4, 64) : std::min(machine.cpus, kMaxSlots);
  try {
    const Field root(document);
    config = read_keys(kWorkerTable, root, config);
    config.defaults = config.docker_defaults = ResourceLimits::read(root.section("defaults"));
    config.ceilings = ResourceLimits::read(root.section("ceilings"));
    for (const AgentCli cli : agent_clis())
      config.clis.tables[cli] = CliConfig::read(root.section(to_string(cli)));
  } catch (const InvalidInput& error) {
    throw InvalidInput(origin + error.what());
  }
  read_overrides(kWorkerTable, flags, environment, config);
  read_overrides(DockerConfig::table(), flags, environment, config.docker);
  // Only a container can be given those options, and a sandbox without them might be the weaker one.
  if (!config.docker.security_options.empty() && !Field(document).section("sandbox").find("runtime")) {
    config.sandbox.runtime = SandboxRuntime::docker;
  }
  config.egress.proxy_variables = http::proxy_variables(environment);
  const Guardrails guardrails = Guardrails::of(environment);
  config.local_adapters = guardrails.local_adapters.value_or(LocalAdapters::deny);
  config.clis.forbids_bypass = guardrails.forbids_bypass;
  for (auto& [cli, table] : config.clis.tables)
    table.binary_allowlist = guardrails.bearing_on({cli, Adapter::sandbox}).claude_allowlist;
  for (const auto& [flag, text] : flags) {
    if (flag == "--tool") add_tool(config.sandbox, text, environment);
  }
  fill_unstated_limits(machine, sized ? limits_sized_to(machine, config.slots) : kBuiltInLimits, config);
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
