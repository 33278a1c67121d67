#include "worker/workspace/workspaces.h"

#include <fmt/core.h>
#include <sys/statvfs.h>

#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "worker/host/state_directory.h"

namespace trimus::worker {
namespace {

constexpr std::uint64_t kClonePids = 64;
constexpr std::uint64_t kCloneScratch = 16 * kMiB;

std::optional<std::string> sandbox_fault(const Isolation& sandbox, const HostProfile& profile) {
  if (auto cause = sandbox.support().unavailable) return cause;
  for (const Finding& finding : profile.doctor) {
    if (finding.status == Finding::Status::broken && finding.adapter == to_string(Adapter::sandbox)) {
      return fmt::format("doctor found {} broken: {}", finding.clause, finding.remedy);
    }
  }
  return std::nullopt;
}

ResourceLimits clone_limits(const WorkerConfig& config, const AdapterSupport& support) {
  ResourceLimits limits{.pids_limit = kClonePids, .tmp_size = kCloneScratch, .shm_size = kCloneScratch};
  if (support.limits_cpus) limits.cpus = config.defaults.cpus;
  if (support.limits_memory && config.ceilings.memory) {
    limits.memory = config.defaults.memory.value_or(*config.ceilings.memory / 2);
  }
  return limits;
}

}  // namespace

std::optional<std::string> workspace_obstacle(const HostContext& host) {
  if (!find_program("git", host.environment)) {
    return "git is not on the worker's PATH; install it, on Debian and Ubuntu with `apt-get install git`";
  }
  struct statvfs system{};
  if (::statvfs(host.home.c_str(), &system) == 0 && (system.f_flag & ST_NOEXEC) != 0) {
    return "TRIMUS_HOME is on a file system that is mounted noexec, where a run could not execute what it "
           "builds; move it, or remount that with `exec`";
  }
  return std::nullopt;
}

Workspaces::Workspaces(const WorkerConfig& config, const HostContext& host, Isolation& sandbox,
                       const HostProfile& profile)
    : host_{.config = config.workspaces,
            .git = fs::absolute(find_program("git", host.environment).value_or("/usr/bin/git")),
            .sandbox_user = config.sandbox.user,
            .sandbox = sandbox,
            .no_sandbox = sandbox_fault(sandbox, profile),
            .clone_limits = clone_limits(config, sandbox.support())},
      conversations_(fs::weakly_canonical(StateDirectory::path_in(host.home)) / "workspaces", host_.config) {}

std::unique_ptr<Workspace> Workspaces::open(const WorkspaceRequest& request) {
  if (!request.spec.workspace && !cli_of(request.spec.adapter)) return nullptr;
  try {
    auto workspace = std::make_unique<Workspace>(host_, conversations_, request);
    workspace->prepare(request);
    return workspace;
  } catch (const RunRefused&) {
    throw;
  } catch (const Oversize& error) {
    throw RunRefused({reason::kWorkspaceSize, error.what()});
  } catch (const std::exception& error) {
    throw RunRefused(
        {reason::kWorkspaceUnavailable, "cannot make the workspace: " + printable(error.what())});
  }
}

}  // namespace trimus::worker
