#include "worker/doctor/doctor_command.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <iostream>

#include "shared/json/json_of.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/os/signals.h"
#include "shared/text/encoding.h"
#include "worker/devices/devices.h"
#include "worker/doctor/doctor.h"
#include "worker/egress/egress.h"
#include "worker/host/identity.h"
#include "worker/host/state_directory.h"
#include "worker/isolation/container/firewall.h"

namespace trimus::worker {
namespace {

using Status = Finding::Status;

// Another user would get other findings, and leave files that the worker cannot replace.
void require_workers_user(const fs::path& home) {
  const fs::path state = StateDirectory::path_in(home);
  struct stat directory{};
  if (::stat(state.c_str(), &directory) != 0 || directory.st_uid == ::geteuid()) return;
  throw InvalidInput(
      fmt::format("{} belongs to the user with id {}; run doctor as the user who runs the worker",
                  state.native(), directory.st_uid));
}

// No worker has this id, so none's runs count as doctor's leftovers. The next doctor has it, and removes
// those.
WorkerId doctors_id(const fs::path& home) {
  return WorkerId::parse(sha256_hex("doctor of " + home.native()).substr(0, 32));
}

std::vector<Finding> diagnose_alone(const Doctor& doctor, const WorkerConfig& config, const HostContext& host,
                                    int stop_fd, const std::optional<std::string>& image) {
  Egress egress(config.egress);
  const Isolations isolations = make_isolations(host, config.sandbox, egress, config.docker);
  isolations.remove_leftovers();
  return doctor.diagnose(config, host, isolations, egress, stop_fd, image);
}

std::set<CompanyId> companies_served(const fs::path& home) {
  const std::optional<Identity> identity = Identity::load_if_sound(StateDirectory::identity_file_in(home));
  return identity ? identity->companies : std::set<CompanyId>();  // Doctor works before the host has joined.
}

bool needs_egress_network(const Finding& finding) {
  return finding.network == kEgressNetwork ||
         (finding.adapter == to_string(Adapter::sandbox) && finding.isolation == "container");
}

// A shell lacks the capability that a service is given, and so cannot even learn who owns the network.
bool could_not_claim_network(const Finding& finding) {
  return finding.clause == "start" && (finding.detail.find(kNetworkIsOwned) != std::string::npos ||
                                       finding.detail.find(kNeedsNetAdmin) != std::string::npos);
}

// Where a probe could not be put on the running worker's network, that worker's rows stand in.
std::vector<Finding> completed(const std::vector<Finding>& own, const std::vector<Finding>& workers) {
  std::vector<Finding> findings;
  for (const Finding& finding : own) {
    const std::size_t before = findings.size();
    if (could_not_claim_network(finding)) {
      for (Finding kept : workers) {
        if (kept.adapter != finding.adapter || !needs_egress_network(kept)) continue;
        kept.detail.insert(0, "at the running worker's start: ");
        findings.push_back(std::move(kept));
      }
    }
    if (findings.size() == before) findings.push_back(finding);
  }
  return findings;
}

}  // namespace

bool run_doctor(const DoctorFlags& flags, const Environment& environment) {
  const WorkerConfig config = WorkerConfig::load(flags.settings, environment, Machine::measure());
  const fs::path home = trimus_home(environment);
  const auto image = flags.image ? std::optional(parse_image(*flags.image)) : std::nullopt;
  require_workers_user(home);
  const Doctor doctor(home);
  // These wait until the probes, and the egress network, have been removed.
  const SignalQueue signals{SIGTERM, SIGINT, SIGHUP};
  std::vector<Finding> findings = diagnose_alone(
      doctor, config, {doctors_id(home), home, Doctor::marked(environment)}, signals.fd(), image);
  if (wait_readable({signals.fd()}, Deadline::min())) throw std::runtime_error("interrupted");
  if (findings.empty()) throw InvalidInput("no adapter is enabled; see `adapters` in worker.toml");
  if (StateDirectory::is_held(home)) findings = completed(findings, doctor.recall(config));
  const Devices devices(config, {doctors_id(home), home, environment}, companies_served(home));
  for (const Finding& row : devices.findings()) findings.push_back(row);

  std::cout << (flags.json ? to_pretty_text(json_of(findings)) + "\n" : format_findings(findings))
            << std::flush;
  const auto broken = std::ranges::count(findings, Status::broken, &Finding::status);
  if (broken > 0) {
    std::cerr << fmt::format("trimus-worker: {} broken; a worker offers nothing that has one\n",
                             broken == 1 ? "1 row is" : fmt::format("{} rows are", broken));
  }
  return broken == 0;
}

}  // namespace trimus::worker
