#include "worker/daemon/daemon.h"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <iostream>
#include <nlohmann/json.hpp>
#include <thread>
#include <utility>

#include "shared/log/log.h"
#include "shared/os/signals.h"
#include "shared/program/service_manager.h"
#include "shared/text/strings.h"
#include "worker/daemon/admission.h"
#include "worker/daemon/claim.h"
#include "worker/daemon/drain.h"
#include "worker/daemon/heartbeat.h"
#include "worker/daemon/recovery.h"
#include "worker/doctor/doctor.h"
#include "worker/egress/egress.h"
#include "worker/host/identity.h"
#include "worker/host/state_directory.h"
#include "worker/isolation/container/engine.h"

namespace trimus::worker {
namespace {

using namespace std::chrono_literals;

constexpr int kMaxSenders = 4;
// How often the disks are measured, and systemd's status line is brought up to date.
constexpr auto kReviewInterval = 1s;

// Whether the host's owner has shown that they want this agent adapter. Most hosts have no use for every CLI.
bool is_expected(Adapter adapter, const WorkerConfig& config) {
  if (!config.adapters.contains(adapter)) return false;
  if (config.default_adapter == adapter || config.adapters != WorkerConfig().adapters) return true;
  const CliConfig& cli = config.clis.of(cli_of(adapter).value());
  return (cli.command || cli.binary_allowlist) &&
         (isolation_of(adapter) != Adapter::local || config.local_adapters != LocalAdapters::deny);
}

void log_adapters(const HostProfile& profile, const WorkerConfig& config) {
  for (const auto& [adapter, support] : profile.adapters) {
    if (!support.unavailable) {
      log::info("adapter {} is available", to_string(adapter));
    } else if ((adapter == Adapter::local && config.local_adapters == LocalAdapters::deny) ||
               (adapter == Adapter::docker && profile.images.empty())) {
      log::info("adapter {} is off", to_string(adapter));
    } else if (!cli_of(adapter) || is_expected(adapter, config)) {
      log::warn("adapter {} is unavailable: {}", to_string(adapter), *support.unavailable);
    }
  }
  if (const auto& cause = profile.no_sandbox_images) log::warn("sandbox.images cannot be used: {}", *cause);
  for (const auto& [network, cause] : profile.networks) {
    if (cause) log::warn("the docker network {} is unavailable: {}", network, *cause);
  }
}

// Images and containers are written where the engine keeps its data, which is often another disk.
DiskConfig disks_to_watch(const WorkerConfig& config, const HostContext& host) {
  DiskConfig disks = config.disk;
  if (config.docker.images.empty() && config.sandbox.runtime != SandboxRuntime::docker) return disks;
  try {
    const std::filesystem::path data =
        Engine(host.environment).call("GET", "/info").value("DockerRootDir", "");
    if (data.is_absolute()) disks.paths.push_back(data);
  } catch (const std::exception& error) {
    // Without an engine no container runs, and the isolations say why.
    log::debug("Docker's data directory is not watched: {}", error.what());
  }
  return disks;
}

void log_changes(const std::vector<Finding>& earlier, const std::vector<Finding>& rows) {
  for (const Finding& row : rows) {
    if (!row.adapter.empty() || std::ranges::count(earlier, row) > 0) continue;
    if (row.status == Finding::Status::broken) {
      log::warn("{} is unavailable: {}; {}", row.clause, row.detail, row.remedy);
    } else {
      log::info("{}: {}", row.clause, row.detail);
    }
  }
}

// Logs the state of the GPUs and volumes, and tells the coordinator when one can no longer be used or can be
// again, so that tasks wait or go elsewhere instead of failing here. Returns at the stop or a dismissal.
void device_watch_loop(const Admission& admission, Link& link, const std::stop_token& stop) {
  constexpr std::chrono::seconds kShortestPause{2};
  // A look can be a search of a large volume, so the pause is at least this many times as long.
  constexpr int kPauseFactor = 20;
  const EventFd& woken = admission.devices().faulted();
  const std::stop_callback wake(stop, [&] { woken.set(); });
  std::vector<Finding> logged;
  std::string problem;
  for (woken.clear(); !stop.stop_requested() && !link.is_dismissed(); woken.clear()) {
    const Deadline began = Clock::now();
    Clock::duration pause = kShortestPause;
    try {
      const HostProfile profile = admission.advertisement();
      pause = std::max(pause, (Clock::now() - began) * kPauseFactor);
      log_changes(std::exchange(logged, profile.doctor), profile.doctor);
      link.revise(profile, stop);
    } catch (const std::exception& error) {
      if (std::exchange(problem, error.what()) != error.what())
        log::warn("cannot examine the GPUs and volumes: {}", problem);
    }
    woken.wait_until(Clock::now() + pause);
  }
}

// Puts the worker's parts together. They are declared in the order in which they depend on each other, so
// destruction stops claiming, then ends the runs, and only then closes the link and the gateway.
class Daemon {
 public:
  Daemon(const WorkerConfig& config, const StateDirectory& state, const Identity& identity,
         const HostContext& host, Doctor doctor, const SignalQueue& signals)
      : name_(identity.name),
        url_(config.urls.value_or(identity.urls).str()),
        disks_(disks_to_watch(config, host), host.home),
        availability_(disks_),
        is_proven_(!availability_.standing().shortage),
        egress_(config.egress),
        isolations_(make_isolations(host, config.sandbox, egress_, config.docker)),
        admission_(config, host, identity.companies, isolations_,
                   prove_isolations(std::move(doctor), config, host, signals)),
        workspaces_(config, host, *isolations_.sandbox, admission_.profile(), is_proven_),
        images_(config, host, std::filesystem::absolute(state.path()) / "images"),
        policies_(egress_),
        link_(LinkSettings::of(identity, state, config.urls, host.environment), first_profile(),
              std::bind_front(&Admission::restrict, &admission_), policies_,
              [name = identity.name] { std::cout << "online as " << printable(name) << '\n'
                                                 << std::flush; }),
        journal_(state.journal_directory()),
        runs_(config.slots),
        delivery_(link_, runs_, std::min(config.slots, kMaxSenders)),
        executor_{config.runs,
                  Disks(config.disk, host.home),
                  {Brokers(config.providers, host.environment, identity.companies.size()),
                   config.providers.key_variables(), host.environment},
                  admission_,
                  workspaces_,
                  images_,
                  link_},
        recovery_(journal_, executor_, runs_, delivery_),
        runner_(executor_, runs_, delivery_) {
    if (is_proven_) log_adapters(admission_.profile(), config);
    heartbeat_ = std::jthread(
        [this](const std::stop_token& stop) { keep_heartbeat(link_, runs_, intake_, workspaces_, stop); });
    device_watch_ =
        std::jthread([this](const std::stop_token& stop) { device_watch_loop(admission_, link_, stop); });
    claims_.emplace(ClaimLoop::Parts{link_, journal_, runs_, runner_, delivery_, availability_, intake_},
                    *identity.companies.begin());
  }

  // Doctor cannot be relied on without room to write, so a worker that starts short of disk proves nothing
  // and stays paused. It reports and removes what was left, and asks to be started again once there is room.
  enum class Next { exit, start_again };

  Next serve(const SignalQueue& signals, const ServiceManager& manager) {
    status_ = status();
    manager.ready(status_);
    while (!drain_ || !drain_->is_over(workload(), Clock::now())) {
      const auto ready =
          wait_readable({link_.dismissed_fd(), signals.fd(), drain_ ? runs_.changed().fd() : -1,
                         claims_finished_ ? -1 : claims_->finished().fd()},
                        std::min(next_review_, drain_ ? drain_->next_look() : Deadline::max()));
      link_.throw_if_dismissed();
      if (ready == signals.fd()) obey(signals.next(), manager);
      if (ready == claims_->finished().fd()) claims_finished_ = true;
      runs_.changed().clear();
      if (Clock::now() < next_review_) continue;
      if (!is_proven_ && !drain_ && !disks_.shortage(DiskMark::resume)) return Next::start_again;
      review(manager);
    }
    if (const std::size_t left = runs_.snapshot().all.size(); left > 0) {
      log::warn("runs left in the journal, to be reported at the next start: {}", left);
    }
    return Next::exit;
  }

 private:
  // Ends the doctor's turn.
  std::vector<Finding> prove_isolations(Doctor&& turn, const WorkerConfig& config, const HostContext& host,
                                        const SignalQueue& signals) {
    const Doctor doctor = std::move(turn);
    isolations_.remove_leftovers();
    if (!is_proven_) return {};
    std::vector<Finding> findings = doctor.diagnose(config, host, isolations_, egress_, signals.fd());
    doctor.keep(findings, config);
    return findings;
  }

  HostProfile first_profile() const {
    HostProfile profile = admission_.advertisement();
    profile.paused = availability_.standing().paused();
    return profile;
  }

  void review(const ServiceManager& manager) {
    next_review_ = Clock::now() + kReviewInterval;
    if (is_proven_) availability_.review_disks();
    images_.trim();
    // An image can be fetched again, and a conversation cannot.
    if (availability_.standing().shortage && !drain_ && !images_.make_room(disks_.missing_for_workspaces()))
      workspaces_.make_room([this] { return disks_.missing_for_workspaces(); }, workload().executing > 0);
    if (const std::string line = status(); std::exchange(status_, line) != line) manager.set_status(line);
  }

  void obey(SignalQueue::Signal signal, const ServiceManager& manager) {
    if (signal.number == SIGHUP && (drain_ || ignores_hangup())) return;
    log::info("process {} sent SIG{}", signal.sender, ::sigabbrev_np(signal.number));
    if (!drain_) {
      drain_.emplace();
      availability_.drain();
      log::info("draining: no more tasks are taken, and {} running will finish; signal again to end them",
                workload().executing);
    } else if (!drain_->is_hurried()) {
      drain_->hurry();
      log::info("ending all runs");
      runs_.request_stop_of_all(worker_stopped());
    }
    status_ = status();
    manager.stopping(status_);
  }

  Workload workload() const {
    const RunTable::Snapshot runs = runs_.snapshot();
    return {.executing = runs.executing.size(),
            .unreported = runs.all.size() - runs.executing.size(),
            .claiming = !claims_finished_,
            .link_is_up = link_.is_up()};
  }

  std::string status() const {
    const Workload now = workload();
    if (drain_) return drain_->describe(now);
    if (const auto why = availability_.standing().paused()) return "paused: " + *why;
    const std::string place = now.link_is_up ? "online as " + name_ : "connecting to " + url_;
    return fmt::format("{}; {} running", place, now.executing);
  }

  const std::string name_;
  const std::string url_;
  const Disks disks_;
  Availability availability_;
  const bool is_proven_;
  Egress egress_;
  const Isolations isolations_;
  const Admission admission_;
  Workspaces workspaces_;
  ImageStore images_;
  Policies policies_;
  Link link_;
  const Journal journal_;
  RunTable runs_;
  Intake intake_{runs_.freed()};
  std::jthread heartbeat_;
  std::jthread device_watch_;
  Delivery delivery_;
  const Executor executor_;
  Recovery recovery_;
  Runner runner_;
  std::optional<ClaimLoop> claims_;

  std::optional<Drain> drain_;
  bool claims_finished_ = false;
  Deadline next_review_ = Clock::now() + kReviewInterval;
  std::string status_;  // As systemd last heard it.
};

}  // namespace

void run_worker(const Flags& flags, const Environment& environment) {
  const WorkerConfig config = WorkerConfig::load(flags, environment, Machine::measure());
  const std::filesystem::path home = trimus_home(environment);
  // First, so that a doctor who is at work gives back the egress network and the directory.
  Doctor doctor(home);
  const StateDirectory state(home);
  raise_descriptor_limit();
  const SignalQueue signals{SIGTERM, SIGINT, SIGHUP};
  const ServiceManager manager(environment);
  const auto serve = [&](Doctor turn) {
    const Identity identity = Identity::load(state.identity_file());
    const HostContext host{.worker = identity.mark_in(state.path()),
                           .home = home,
                           .environment = Doctor::marked(without_service_variables(environment))};
    return Daemon(config, state, identity, host, std::move(turn), signals).serve(signals, manager);
  };
  for (Daemon::Next next = serve(std::move(doctor)); next == Daemon::Next::start_again;) {
    log::info("the disk has room again, so the worker now proves its isolations");
    next = serve(Doctor(home));
  }
}

}  // namespace trimus::worker
