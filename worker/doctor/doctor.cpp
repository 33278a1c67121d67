#include "worker/doctor/doctor.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <future>

#include "shared/json/json_of.h"
#include "shared/log/log.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "worker/doctor/examination.h"
#include "worker/doctor/image_examination.h"
#include "worker/host/state_directory.h"
#include "worker/isolation/container/container_isolation.h"
#include "worker/isolation/container/images.h"

namespace trimus::worker {
namespace {

using Kind = Subject::Kind;
using Network = Subject::Network;

constexpr int kFindingsVersion = 1;
constexpr const char* kFindingsFile = "findings.json";

// The probe as a file of the host, for as long as this lives.
class ProbeFile {
 public:
  explicit ProbeFile(fs::path path) : path_(std::move(path)) {
    fs::remove(path_);
    const UniqueFd file = open_file(path_, O_WRONLY | O_CREAT | O_EXCL);
    write_all(file.get(), probe_program().bytes);
    checked(::fchmod(file.get(), 0555), "make executable", path_.native());
  }
  ProbeFile(const ProbeFile&) = delete;
  ProbeFile& operator=(const ProbeFile&) = delete;
  ~ProbeFile() { ::unlink(path_.c_str()); }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

bool waives_seccomp(const DockerConfig& docker) {
  return std::ranges::any_of(docker.security_options, [](const std::string& option) {
    return option == "seccomp=unconfined" || option == "seccomp:unconfined";
  });
}

// Turns a worker's settings into subjects. It borrows all of its members.
struct Plan {
  const WorkerConfig& config;
  const HostContext& host;
  const Isolations& isolations;
  const fs::path& probe;

  Subject local() const {
    return {.adapter = Adapter::local,
            .kind = Kind::host,
            .isolation = *isolations.host,
            .network = Network::unguarded,
            .program = probe};
  }

  Subject confined(Adapter adapter, Kind kind, Isolation& isolation) const {
    return {.adapter = adapter,
            .kind = kind,
            .isolation = isolation,
            .program = kProbePath,
            .mounts = {{probe, kProbePath}},
            .defaults = config.defaults,
            .seccomp_waived = kind == Kind::container && waives_seccomp(config.docker),
            .synthetic_range = config.egress.synthetic_range};
  }

  Subject on_bridge(Subject subject) const {
    subject.bridge_subnet = config.docker.egress_subnet;
    subject.bridge_resolver = config.docker.dns_default;
    subject.synthetic_range = config.docker.egress_subnet;
    ++subject.synthetic_range.prefix_bits;
    return subject;
  }

  Subject sandbox() const {
    const bool is_native = config.sandbox.runtime == SandboxRuntime::native;
    Subject subject =
        confined(Adapter::sandbox, is_native ? Kind::native : Kind::container, *isolations.sandbox);
    subject.read_only_paths = config.sandbox.read_only_paths;
    if (is_native) return subject;
    subject.image_variables = [this] {
      const auto image =
          find_image(Engine(host.environment), config.sandbox.image.value_or(kDefaultSandboxImage));
      return image ? image->environment : Environment();
    };
    return on_bridge(subject);
  }

  // With no image named, the isolation uses one of its own.
  Subject docker(const std::string& network) const {
    Subject subject = confined(Adapter::docker, Kind::container, *isolations.docker);
    subject.container = ContainerSpec{.network = network};
    subject.network_only = network != kNoNetwork;
    if (network == kEgressNetwork) return on_bridge(subject);
    subject.network = network == kNoNetwork ? Network::none : Network::unguarded;
    return subject;
  }

  std::vector<Subject> subjects() const {
    std::vector<Subject> all;
    if (config.uses_isolation(Adapter::local) && config.local_adapters != LocalAdapters::deny)
      all.push_back(local());
    if (config.uses_isolation(Adapter::sandbox)) all.push_back(sandbox());
    if (config.docker.images.empty()) return all;
    all.push_back(docker(kNoNetwork));
    if (isolations.docker->support().unavailable) return all;
    for (const std::string& network : config.docker.networks) {
      if (network != kNoNetwork) all.push_back(docker(network));
    }
    return all;
  }
};

bool forbids_execution(const fs::path& path) {
  struct statvfs mount{};
  return ::statvfs(path.c_str(), &mount) == 0 && (mount.f_flag & ST_NOEXEC) != 0;
}

}  // namespace

Doctor::Doctor(const fs::path& home) : directory_(StateDirectory::path_in(home) / "doctor") {
  make_private_directory(directory_.parent_path());
  make_private_directory(directory_);
  turn_ = open_file(directory_ / "lock", O_RDWR | O_CREAT);
  checked(TEMP_FAILURE_RETRY(::flock(turn_.get(), LOCK_EX)), "lock", directory_.native());
}

Environment Doctor::marked(Environment environment) {
  environment["TRIMUS_DOCTOR_MARK"] = new_mark();
  return environment;
}

std::vector<Finding> Doctor::diagnose(const WorkerConfig& config, const HostContext& host,
                                      const Isolations& isolations, Egress& egress, int stop_fd,
                                      const std::optional<std::string>& image) const {
  const ProbeFile probe(directory_ / "probe");
  const Surroundings surroundings{egress, host.environment, host.home, probe.path(), stop_fd};
  const Plan plan{config, host, isolations, probe.path()};
  std::vector<std::future<std::vector<Finding>>> examinations;
  for (const Subject& subject : plan.subjects()) {
    examinations.push_back(std::async(std::launch::async, [&, subject]() -> std::vector<Finding> {
      if (!forbids_execution(probe.path())) return examine(subject, surroundings);
      return {start_finding(subject, broken("the probe cannot run, because TRIMUS_HOME is mounted noexec"))};
    }));
  }
  if (image || (!config.sandbox.images.empty() && config.uses_isolation(Adapter::sandbox))) {
    examinations.push_back(std::async(std::launch::async, [&] {
      return examine_on_image(plan.sandbox(), surroundings, config, host, {directory_ / "images", image});
    }));
  }
  std::vector<Finding> findings;
  for (auto& examination : examinations) std::ranges::move(examination.get(), std::back_inserter(findings));
  return findings;
}

void Doctor::keep(const std::vector<Finding>& findings, const WorkerConfig& config) const {
  const fs::path file = directory_ / kFindingsFile;
  try {
    // It is of no use after a crash, so it is not synced.
    write_all(open_file(file, O_WRONLY | O_CREAT | O_TRUNC).get(),
              to_text({{"version", kFindingsVersion},
                       {"egress_network", config.docker.egress_network},
                       {"findings", json_of(findings)}}));
  } catch (const std::system_error& error) {
    log::warn("{}", error.what());
  }
}

std::vector<Finding> Doctor::recall(const WorkerConfig& config) const {
  try {
    const Json json = parse_json(read_file(directory_ / kFindingsFile));
    const Field kept(json);
    if (kept.at("version").count() == kFindingsVersion &&
        kept.at("egress_network").text() == config.docker.egress_network) {
      return read_findings(kept.at("findings"));
    }
  } catch (const std::exception& error) {
    log::warn("cannot read what the running worker found: {}", error.what());
  }
  return {};
}

}  // namespace trimus::worker
