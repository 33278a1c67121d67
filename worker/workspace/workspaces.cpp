#include "worker/workspace/workspaces.h"

#include <fmt/core.h>
#include <sys/statvfs.h>

#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "worker/host/state_directory.h"

namespace trimus::worker {
namespace {

constexpr std::uint64_t kGitPids = 64;
constexpr std::uint64_t kGitScratch = 16 * kMiB;

std::optional<std::string> sandbox_fault(const Isolation& sandbox, const HostProfile& profile,
                                         bool is_proven) {
  if (auto cause = sandbox.support().unavailable) return cause;
  if (!is_proven) return "doctor has had no room on the disk to prove it";
  for (const Finding& finding : profile.doctor) {
    // git never runs on a task's image.
    if (finding.status == Finding::Status::broken && finding.adapter == to_string(Adapter::sandbox) &&
        finding.isolation != kImageIsolation) {
      return fmt::format("doctor found {} broken: {}", finding.clause, finding.remedy);
    }
  }
  return std::nullopt;
}

ResourceLimits git_limits(const WorkerConfig& config, const AdapterSupport& support) {
  ResourceLimits limits{.pids_limit = kGitPids, .tmp_size = kGitScratch, .shm_size = kGitScratch};
  if (support.limits_cpus) limits.cpus = config.defaults.cpus;
  if (support.limits_memory && config.ceilings.memory) {
    limits.memory = config.defaults.memory.value_or(*config.ceilings.memory / 2);
  }
  return limits;
}

std::set<Conversations::Key> keys_of(const std::vector<CutOffRun>& runs) {
  std::set<Conversations::Key> keys;
  for (const CutOffRun& run : runs) keys.insert(run.key);
  return keys;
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
                       const HostProfile& profile, bool is_proven)
    : root_(fs::weakly_canonical(StateDirectory::path_in(host.home)) / "workspaces"),
      trash_(root_ / ".trash"),
      cache_(root_ / ".cache", config.workspaces.max_cache_size, trash_),
      checkouts_(cache_),
      places_(root_ / ".places"),
      cut_off_(find_cut_off_runs(root_, cache_)),
      unreleased_(keys_of(cut_off_)),
      conversations_(root_, config.workspaces, cache_, trash_, unreleased_),
      guard_(root_, cache_, conversations_, trash_),
      host_{.config = config.workspaces,
            .git = fs::absolute(find_program("git", host.environment).value_or("/usr/bin/git")),
            .sandbox_user = config.sandbox.user,
            .sandbox = sandbox,
            .no_sandbox = sandbox_fault(sandbox, profile, is_proven),
            .git_limits = git_limits(config, sandbox.support()),
            .cache = cache_,
            .checkouts = checkouts_,
            .conversations = conversations_,
            .guard = guard_,
            .places = places_} {
  cache_.drop_if_rebooted();
}

bool Workspaces::has_files(const CompanyId& company, const RunId& first_run) const {
  return Workspace::has_files_in(conversations_.path_of({company, first_run}));
}

std::unique_ptr<Workspace> Workspaces::open_cut_off(const WorkspaceRequest& request) {
  auto workspace = std::make_unique<Workspace>(host_, request);
  workspace->take_up_cut_off();
  return workspace;
}

void Workspaces::release(CutOffRun run) noexcept {
  RunNote::remove(conversations_.path_of(run.key));
  conversations_.release(run.key);
  run.items.clear();
  cache_.drop_if_rebooted();
  const std::lock_guard lock(unreleased_mutex_);
  unreleased_.erase(run.key);
  released_.notify_all();
}

// A later attempt or reply must not be refused because a turn that was cut off is still being collected.
void Workspaces::await_release(const Conversations::Key& key, const Run& run) {
  constexpr std::chrono::milliseconds kStopCheckInterval{50};
  std::unique_lock lock(unreleased_mutex_);
  while (unreleased_.contains(key)) {
    if (const auto cause = run.stop_cause()) throw RunRefused(*cause);
    released_.wait_for(lock, kStopCheckInterval);
  }
}

bool Workspaces::has_unreleased() {
  const std::lock_guard lock(unreleased_mutex_);
  return !unreleased_.empty();
}

void Workspaces::make_room(const std::function<std::uint64_t()>& missing, bool has_runs) {
  if (!trash_.is_empty()) return;
  cache_.evict(missing());
  if (!has_runs && !has_unreleased()) conversations_.make_room(missing);
}

std::unique_ptr<Workspace> Workspaces::open(const WorkspaceRequest& request) {
  if (!request.spec.workspace && !cli_of(request.spec.adapter)) return nullptr;
  if (const auto& continues = request.spec.continues)
    await_release({request.run.journal().company(), continues->conversation}, request.run);
  try {
    auto workspace = std::make_unique<Workspace>(host_, request);
    workspace->prepare();
    workspace->set_up();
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
