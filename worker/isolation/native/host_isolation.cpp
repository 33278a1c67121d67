#include "worker/isolation/native/host_isolation.h"

#include <fcntl.h>

#include <csignal>

#include "shared/log/log.h"
#include "shared/os/files.h"
#include "shared/program/service_manager.h"
#include "shared/text/strings.h"
#include "worker/isolation/processes.h"
#include "worker/isolation/tools.h"

namespace trimus::worker {
namespace {

constexpr const char* kHostCgroupPrefix = "host-";
constexpr const char* kRunVariable = "TRIMUS_RUN_ID";

// An empty file, named by its run, that says the run may have processes. If its launcher is killed and it has
// no cgroup, they can still be known by the run's id in their environment. It need not survive a reboot.
class RunMarker {
 public:
  explicit RunMarker(fs::path file) : file_(std::move(file)) {
    make_private_directory(file_.parent_path());
    open_file(file_, O_WRONLY | O_CREAT);
  }
  RunMarker(const RunMarker&) = delete;
  RunMarker& operator=(const RunMarker&) = delete;
  ~RunMarker() { ::unlink(file_.c_str()); }

  void end_marked_processes() const {
    const std::string mark = fmt::format("{0}{1}={2}{0}", '\0', kRunVariable, file_.filename().native());
    end_processes([&] {
      return process_trees([&](const Process& process) {
        const std::string variables = '\0' + environment_of(process);
        return variables.find(mark) != std::string::npos;
      });
    });
  }

 private:
  fs::path file_;
};

// The worker's variables, less DATABASE_URL and its own TRIMUS_*, then the task's on top.
Environment host_run_environment(Environment worker, const Environment& task) {
  worker = without_service_variables(std::move(worker));
  std::erase_if(worker, [](const auto& entry) {
    return entry.first == "DATABASE_URL" || entry.first.starts_with("TRIMUS_");
  });
  for (const auto& [name, value] : task) worker[name] = value;
  return worker;
}

Confinement confinement_of(const Launch& launch) {
  return {.cgroup_name = kHostCgroupPrefix + launch.run.str(),
          .cgroup_limits = launch.limits,
          .supervisors = 1,
          .plan = {.program = {init::kProgramPath}},
          .missing_program_remedy = "it must be an executable file on the worker, by path or on its PATH"};
}

class HostExecution final : public LaunchedRun {
 public:
  HostExecution(const LaunchFacilities& facilities, const fs::path& marker, const Launch& launch,
                const fs::path& directory)
      : LaunchedRun(facilities, launch, confinement_of(launch)), marker_(marker) {
    begin(launch, directory, init::ModeGuard::none);
  }

  ~HostExecution() override {
    try {
      kill();
      wait_for_all();
    } catch (const std::exception& error) {
      log::warn("cannot end a host run: {}", error.what());
    }
  }

  void terminate() override {
    // The init first: it passes the signal to a step that starts too late to be listed below.
    LaunchedRun::terminate();
    // Once it is reaped, the launcher's pid may be another's.
    if (!ended_) signal_processes(descendants_of(launcher_pid()), SIGTERM);
  }
  Exit finish() override {
    wait_for_all();
    return LaunchedRun::finish();
  }

 private:
  void wait_for_all() {
    if (!std::exchange(ended_, true) && !wait()) marker_.end_marked_processes();
  }

  RunMarker marker_;  // Made before the task begins.
  bool ended_ = false;
};

class HostIsolation final : public Isolation {
 public:
  explicit HostIsolation(std::shared_ptr<const LaunchFacilities> facilities)
      : facilities_(std::move(facilities)),
        markers_(facilities_->context.home / "host-runs" / facilities_->context.worker.str()) {}

  AdapterSupport support() const override { return facilities_->support(); }

  std::string tools(const Launch& launch) override {
    const Environment variables = host_run_environment(facilities_->context.environment, launch.environment);
    const std::string path = variable(variables, "PATH").value_or("");
    const std::string home = variable(variables, "HOME").value_or("");
    std::vector<fs::path> directories;
    for (const std::string& directory : split(path, ':')) {
      // A setup that installs to HOME would never find its own result current.
      if (directory.starts_with('/') && (home.size() < 2 || !contains(home, directory)))
        directories.emplace_back(directory);
    }
    return fmt::format("{}\n{}\n{}", path, home, describe_tools(directories));
  }

  std::unique_ptr<Execution> start(Launch launch) override {
    try {
      const fs::path home = launch.directory.empty() ? agent_home(launch) : launch.directory;
      if (launch.directory.empty()) make_private_directory(home);
      launch.environment = host_run_environment(facilities_->context.environment, launch.environment);
      launch.environment[kRunVariable] = launch.run.str();
      launch.environment["PWD"] = home;
      return std::make_unique<HostExecution>(*facilities_, markers_ / launch.run.str(), launch, home);
    } catch (const std::system_error& error) {
      throw RunRefused({reason::kRefusedByHost, error.what()});
    }
  }

  void remove_leftovers() override {
    std::error_code none_yet;
    for (const fs::directory_entry& entry : fs::directory_iterator(markers_, none_yet)) {
      RunMarker(entry.path()).end_marked_processes();
    }
    remove_cgroups(facilities_->cgroups, kHostCgroupPrefix);
  }

 private:
  fs::path agent_home(const Launch& launch) const {
    const std::string agent = variable(launch.environment, "TRIMUS_AGENT_ID").value_or("default");
    if (agent.starts_with('.') || agent.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
      throw RunRefused({reason::kRefusedByHost, "the agent " + quote(agent) + " cannot name a directory"});
    }
    return facilities_->context.home / "agents" / launch.company.str() / agent;
  }

  std::shared_ptr<const LaunchFacilities> facilities_;
  fs::path markers_;
};

}  // namespace

std::unique_ptr<Isolation> make_host_isolation(std::shared_ptr<const LaunchFacilities> facilities) {
  return std::make_unique<HostIsolation>(std::move(facilities));
}

}  // namespace trimus::worker
