#include "worker/doctor/examination.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <future>

#include "shared/log/log.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/doctor/network_checks.h"

namespace trimus::worker {
namespace {

using Kind = Subject::Kind;

// Clauses that break for the same reasons.
enum class Topic { start, confinement, cgroup, network };

// Small enough to pass quickly, and large enough for an engine's own start-up.
constexpr std::uint64_t kTmpSize = kMiB;
constexpr std::uint64_t kShmSize = 2 * kMiB;
constexpr std::uint64_t kPidsLimit = 32;
constexpr std::uint64_t kMemory = 64 * kMiB;
constexpr double kCpus = 0.5;

constexpr std::chrono::minutes kLongestPull{15};

const char* isolation_name(const Subject& subject) {
  if (subject.is_on_image) return kImageIsolation;
  if (subject.kind == Kind::host) return "host";
  return subject.kind == Kind::native ? "native" : "container";
}

std::string container_remedy(const Subject& subject, Topic topic) {
  std::string real_engine = "make sure that nothing on DOCKER_HOST changes the worker's requests";
  if (topic == Topic::confinement)
    return "remove what undoes it from TRIMUS_DOCKER_SECURITY_OPTS or the engine's settings, and " +
           real_engine;
  if (topic == Topic::cgroup)
    return "enable the cgroup controller or swap accounting that `docker info` warns of, and " + real_engine;
  if (subject.network != Subject::Network::gateway) return real_engine;
  return "make sure that the host's firewall lets the egress network reach the worker, that "
         "TRIMUS_EGRESS_DNS_DEFAULT leads to it, and that nothing on DOCKER_HOST changes its requests";
}

// What the host's owner can do about a broken clause.
std::string remedy_for(const Subject& subject, Topic topic) {
  if (topic == Topic::start) {
    if (subject.is_on_image) return "fix that cause, or take sandbox.images out of worker.toml";
    return subject.network_only ? "fix that cause, or take the network out of docker.networks in worker.toml"
                                : "fix that cause, or take the adapter out of `adapters` in worker.toml";
  }
  if (subject.kind == Kind::container) return container_remedy(subject, topic);
  if (topic == Topic::cgroup) {
    return "give the worker a cgroup of its own (Delegate=yes in its systemd unit), and let nothing move "
           "runs out of it";
  }
  return "make sure that the first bwrap on the worker's PATH is bubblewrap 0.8 or newer, and no wrapper "
         "that changes its options";
}

Finding finding_of(const Subject& subject, Topic topic, const char* clause, const Verdict& verdict) {
  const bool about_network = subject.container && (subject.network_only || topic == Topic::network);
  return {.adapter = std::string(to_string(subject.adapter)),
          .isolation = isolation_name(subject),
          .network = about_network ? subject.container->network : "",
          .clause = clause,
          .status = verdict.status,
          .detail = printable(verdict.detail),
          .remedy = verdict.status == Finding::Status::broken ? remedy_for(subject, topic) : ""};
}

class Examination {
 public:
  Examination(const Subject& subject, const Surroundings& surroundings)
      : subject_(subject), surroundings_(surroundings) {}

  Examination(const Examination&) = delete;
  Examination& operator=(const Examination&) = delete;

  // A host run is given a directory there.
  ~Examination() {
    std::error_code absent;
    if (names_) std::filesystem::remove_all(surroundings_.home / "agents" / names_->company.str(), absent);
  }

  std::vector<Finding> perform() {
    try {
      start_probes();
    } catch (const std::exception& error) {
      could_not_tell_ = true;
      return {start_finding(subject_, broken(error.what()))};
    }
    findings_.push_back(start_finding(subject_, held("two runs started side by side")));
    if (!subject_.network_only) {
      check_confinement();
      check_limits();
    }
    // The memory check has to wait until the neighbour has played its part, since it may end that run.
    const auto place_of_memory = static_cast<std::ptrdiff_t>(findings_.size());
    check_network();
    if (!subject_.network_only) {
      check_cgroup_limit("memory", support_.limits_memory, subject_.defaults.memory.has_value(),
                         [&] { return check_memory(*neighbour_, kMemory); });
      std::rotate(findings_.begin() + place_of_memory, findings_.end() - 1, findings_.end());
    }
    const auto ending = std::async(std::launch::async, [this] { neighbour_.reset(); });
    run_.reset();
    ending.wait();
    return findings_;
  }

  bool could_not_tell() const { return could_not_tell_; }

 private:
  Launch launch_of(const std::string& mark, ResourceLimits limits) const {
    if (subject_.kind != Kind::host) {
      limits = limits.or_else({.pids_limit = kPidsLimit, .tmp_size = kTmpSize, .shm_size = kShmSize});
    }
    return {.run = RunId::generate(),
            .company = names_->company,
            .command = {subject_.program, mark},
            .environment = given_,
            .limits = limits,
            .container = subject_.container,
            .mounts = subject_.mounts,
            .on_progress = [](const std::string& step) { log::info("doctor: {}", step); },
            .stop_fd = surroundings_.stop_fd,
            .start_by = Clock::now() + kLongestPull};
  }

  void start_probes() {
    if (support_.unavailable) throw std::runtime_error(*support_.unavailable);
    if (subject_.network_only) {
      if (const auto cause = subject_.isolation.networks().at(subject_.container->network))
        throw std::runtime_error(*cause);
    }
    names_.emplace(surroundings_.egress);
    auto neighbour = std::async(std::launch::async, [this] {
      ResourceLimits limits;
      if (support_.limits_memory) limits.memory = kMemory;
      neighbour_.emplace(subject_.isolation, launch_of(neighbour_mark_, limits));
    });
    ResourceLimits limits{.pids_limit = kPidsLimit};
    if (support_.limits_cpus && !subject_.network_only) limits.cpus = kCpus;
    try {
      run_.emplace(subject_.isolation, launch_of(mark_, limits));
    } catch (const RunRefused&) {
      // Only a host run has no other way to limit processes than a cgroup, and then it refuses to try.
      if (subject_.kind != Kind::host) throw;
      limits_pids_ = false;
      limits.pids_limit.reset();
      run_.emplace(subject_.isolation, launch_of(mark_, limits));
    }
    neighbour.get();
  }

  void check(Topic topic, const char* clause, const std::function<Verdict()>& judge) {
    Verdict verdict = not_applicable("the local adapter confines nothing");
    try {
      if (subject_.kind != Kind::host || topic == Topic::cgroup) verdict = judge();
    } catch (const std::exception& error) {
      could_not_tell_ = true;
      verdict = broken(fmt::format("cannot tell: {}", error.what()));
    }
    findings_.push_back(finding_of(subject_, topic, clause, verdict));
  }

  void check_cgroup_limit(const char* clause, bool offered, bool required,
                          const std::function<Verdict()>& judge) {
    check(Topic::cgroup, clause, [&] {
      if (offered) return judge();
      return required
                 ? broken("worker.toml sets this limit, but there is no cgroup to enforce it with")
                 : not_applicable("there is no cgroup for it, so this host takes no task that asks for it");
    });
  }

  void check_confinement() {
    ProbeRun& run = *run_;
    const Topic topic = Topic::confinement;
    check(topic, "root_read_only", [&] { return check_root_read_only(run, subject_); });
    check(topic, "host_files",
          [&] { return check_host_files(run, subject_, {surroundings_.home, surroundings_.marker_file}); });
    check(topic, "host_environment",
          [&] { return check_host_environment(run, subject_, surroundings_.environment, given_); });
    check(topic, "capabilities", [&] { return check_capabilities(run, subject_); });
    check(topic, "new_privileges", [&] { return check_new_privileges(run); });
    check(topic, "system_calls", [&] { return check_system_calls(run, subject_); });
  }

  void check_limits() {
    ProbeRun& run = *run_;
    check(Topic::confinement, "tmp_size", [&] { return check_size(run, "/tmp", kTmpSize); });
    check(Topic::confinement, "shm_size", [&] { return check_size(run, "/dev/shm", kShmSize); });
    check_cgroup_limit("pids_limit", limits_pids_, false, [&] { return check_pids_limit(run, kPidsLimit); });
    check_cgroup_limit("cpus", support_.limits_cpus, subject_.defaults.cpus.has_value(),
                       [&] { return check_cpus(run, mark_, kCpus); });
  }

  void check_network() {
    NetworkChecks network(*run_, subject_, *names_);
    check(Topic::network, "allowed_name", [&] { return network.allowed_name(); });
    check(Topic::network, "denied_name", [&] { return network.denied_name(); });
    check(Topic::network, "raw_address", [&] { return network.raw_address(); });
    check(Topic::network, "host_service", [&] { return network.host_service(); });
    check(Topic::network, "neighbour_run",
          [&] { return network.neighbour_run(*neighbour_, neighbour_mark_); });
  }

  const Subject& subject_;
  const Surroundings& surroundings_;
  const AdapterSupport support_ = subject_.isolation.support();
  const std::string mark_ = new_mark();
  const std::string neighbour_mark_ = new_mark();
  const Environment given_{{"PROBE", new_mark()}};
  std::optional<DecoyNames> names_;
  std::optional<ProbeRun> run_;
  std::optional<ProbeRun> neighbour_;
  bool limits_pids_ = true;
  bool could_not_tell_ = false;
  std::vector<Finding> findings_;
};

}  // namespace

Finding start_finding(const Subject& subject, const Verdict& verdict) {
  return finding_of(subject, Topic::start, "start", verdict);
}

std::vector<Finding> examine(const Subject& subject, const Surroundings& surroundings) {
  if (subject.network_only && subject.network == Subject::Network::unguarded) {
    return {
        start_finding(subject, not_applicable("Trimus does not guard this network, so no probe goes on it"))};
  }
  // A passing shortage must not take a host out of service, so an examination that could not tell is
  // repeated.
  for (bool is_last = false;; is_last = true) {
    Examination examination(subject, surroundings);
    std::vector<Finding> findings = examination.perform();
    if (is_last || !examination.could_not_tell()) return findings;
  }
}

}  // namespace trimus::worker
