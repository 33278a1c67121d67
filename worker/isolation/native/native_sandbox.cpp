#include "worker/isolation/native/native_sandbox.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/statfs.h>

#include <algorithm>

#include "shared/base/invalid_input.h"
#include "shared/log/log.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/egress/egress.h"
#include "worker/host/state_directory.h"
#include "worker/isolation/init_request.h"
#include "worker/isolation/kernel_file.h"
#include "worker/isolation/native/cgroup_view.h"
#include "worker/isolation/native/seccomp_filter.h"
#include "worker/isolation/native/system_tree.h"
#include "worker/isolation/sandbox_account.h"
#include "worker/isolation/sandbox_root.h"
#include "worker/isolation/tools.h"
#include "worker/settings/config.h"

namespace trimus::worker {
namespace {

constexpr const char* kSandboxCgroupPrefix = "sandbox-";

fs::path find_bubblewrap(const Environment& environment) {
  if (const auto program = find_program("bwrap", environment)) return fs::absolute(*program);
  throw InvalidInput(
      "bubblewrap (bwrap) is not on the worker's PATH; install it, on Debian and Ubuntu with "
      "`apt-get install bubblewrap`");
}

// The runs of a root worker cannot enter TRIMUS_HOME, and staging a tree from there would slow every start.
std::vector<fs::path> tree_stores(const fs::path& home) {
  std::vector<fs::path> stores{fs::absolute(StateDirectory::path_in(home)) / "system"};
  if (::geteuid() == 0) stores.insert(stores.begin(), "/var/cache/trimus");
  return stores;
}

// Opening /dev/stdout opens the pipe anew, which only its owner may do.
void give_pipe(const UniqueFd& fd, const Account& account) {
  struct statfs system{};
  checked(::fstatfs(fd.get(), &system), "examine a run's stream");
  if (system.f_type != PIPEFS_MAGIC) return;
  checked(::fchown(fd.get(), account.user, account.group), "give a pipe to sandbox.user");
}

// After the task's own directories, which may hold a newer libcuda for an older driver.
void add_library_path(const std::vector<Mount>& libraries, Environment& environment) {
  for (const Mount& directory : libraries) {
    std::string& path = environment["LD_LIBRARY_PATH"];
    path += (path.empty() ? "" : ":") + directory.target.native();
  }
}

// Java believes only a real cgroup, and else takes a quarter of the host for its heap. It announces this
// variable on stderr, so it gets it only if that quarter would be too much.
void tell_java(std::uint64_t memory, Environment& environment) {
  if (memory < Machine::measure().memory / 2)
    environment.emplace("JAVA_TOOL_OPTIONS", fmt::format("-XX:MaxRAM={}", memory));
}

class SandboxExecution final : public LaunchedRun {
 public:
  SandboxExecution(const LaunchFacilities& facilities, Egress& egress, const Launch& launch,
                   Confinement confinement, init::OwnLimits own_limits,
                   std::shared_ptr<const SystemTree> tree)
      : LaunchedRun(facilities, launch, std::move(confinement)), root_(launch.root), tree_(std::move(tree)) {
    try {
      // The listeners are made while bubblewrap builds the root.
      session_ = egress.attach({launch.company, launch.on_denial, launch.broker_port},
                               [this](int type) { return make_socket(type); });
    } catch (const std::exception&) {
      await_confinement();  // If the launcher failed, that is the cause to report.
      throw;
    }
    begin(launch, launch.directory.empty() ? kSandboxHome : launch.directory, mode_guard_for(launch),
          own_limits);
  }

  Exit finish() override {
    Exit exit = LaunchedRun::finish();
    session_.reset();
    return exit;
  }

 private:
  std::shared_ptr<const ImageRoot> root_;
  std::shared_ptr<const SystemTree> tree_;
  std::unique_ptr<EgressSession> session_;  // Calls make_socket(), so it goes first.
};

class NativeSandbox final : public Isolation {
 public:
  NativeSandbox(std::shared_ptr<const LaunchFacilities> facilities, const SandboxConfig& config,
                Egress& egress)
      : facilities_(std::move(facilities)),
        egress_(egress),
        bubblewrap_(find_bubblewrap(facilities_->context.environment)),
        account_(sandbox_account(config.user)),
        extra_path_(config.path),
        extra_mounts_(config.read_only_paths),
        policy_(system_root(facilities_->context.home)),
        granted_(extra_mounts(config.read_only_paths, facilities_->context.home)),
        trees_("/", tree_stores(facilities_->context.home), granted_),
        cgroup_view_(facilities_->cgroups) {
    policy_.seccomp_filter = compile_seccomp_filter();
    for (const Mount& mount : granted_) {
      if (account_ && !mode_grants(R_OK, mount.source, *account_)) {
        log::warn(
            "sandbox.read_only_paths: uid {}, which sandboxes run as, may be unable to read {}; try "
            "`chmod -R o+rX` on it",
            account_->user, quote(mount.source.native()));
      }
    }
  }

  AdapterSupport support() const override { return facilities_->support(); }
  std::optional<std::uint32_t> mapped_id() const override { return kSandboxId; }

  std::string tools(const Launch& /*launch*/) override {
    std::vector<fs::path> directories = extra_mounts_;
    for (const std::string& directory : split(sandbox_environment(extra_path_, {}).at("PATH"), ':'))
      directories.emplace_back(directory);
    return describe_tools(directories);
  }

  std::unique_ptr<Execution> start(Launch launch) override {
    require_limits(launch.limits, "sandbox");
    try {
      launch.environment = sandbox_environment(extra_path_, std::move(launch.environment));
      launch.environment.merge(
          runtime_variables(launch.root ? launch.root->shell : host_shell(), launch.limits));
      if (launch.watched_memory) tell_java(*launch.watched_memory, launch.environment);
      add_library_path(launch.gpus.libraries, launch.environment);
      if (account_) {
        for (const UniqueFd* stream : {&launch.in, &launch.out, &launch.err}) give_pipe(*stream, *account_);
      }
      std::shared_ptr<const SystemTree> tree = launch.root ? nullptr : trees_.current();
      Confinement confinement = confinement_of(launch, tree.get());
      init::OwnLimits own_limits{.memory = launch.watched_memory.value_or(0)};
      if (!facilities_->cgroups.has(Controller::pids)) {
        confinement.cgroup_limits.pids_limit.reset();
        // The init is the only supervisor in the user namespace.
        own_limits.processes = *launch.limits.pids_limit + init_threads(launch);
      }
      return std::make_unique<SandboxExecution>(*facilities_, egress_, launch, std::move(confinement),
                                                own_limits, std::move(tree));
    } catch (const RunRefused& refusal) {
      if (refusal.failure().reason != reason::kRefusedByHost) throw;
      throw refusal_for(refusal);
    } catch (const std::runtime_error& error) {
      throw refusal_for(error);
    }
  }

  // A sandbox needs no finding: its init exits, and takes it along, when the worker's socket closes.
  void remove_leftovers() override { remove_cgroups(facilities_->cgroups, kSandboxCgroupPrefix); }

 private:
  static RunRefused refusal_for(const std::exception& error) {
    return RunRefused({reason::kRefusedByHost, fmt::format("cannot start the sandbox: {}", error.what())});
  }

  // sandbox.user may be unable to reach the source, so a root launcher stages it.
  Mount reachable(Mount mount, std::vector<fs::path>& staged) const {
    if (!account_) return mount;
    staged.push_back(std::exchange(mount.source, staged_path(staged.size())));
    return mount;
  }

  // The same, but staging takes time, so it is left out where the worker's own directories allow.
  Mount reachable_quickly(const Mount& mount, std::vector<fs::path>& staged) const {
    return account_ && can_enter(mount.source.parent_path(), *account_) ? mount : reachable(mount, staged);
  }

  // `tree` is null if the launch has a root of its own.
  Confinement confinement_of(const Launch& launch, const SystemTree* tree) const {
    const std::string cgroup_name = kSandboxCgroupPrefix + launch.run.str();
    const GpuAccess& gpus = launch.gpus;
    std::vector<Mount> own;
    for (const auto* mounts :
         {&granted_, &gpus.descriptions, &gpus.libraries, &launch.mounts, &launch.volumes})
      own.insert(own.end(), mounts->begin(), mounts->end());

    SandboxPolicy policy = policy_;
    policy.tmp_size = *launch.limits.tmp_size;
    policy.shm_size = *launch.limits.shm_size;
    if (launch.watched_memory) policy.files = CgroupView::made_up_files(*launch.watched_memory);
    std::vector<fs::path> staged;
    if (tree == nullptr) {
      policy.mounts.clear();
      for (const Mount& mount : launch.root->mounts) policy.mounts.push_back(reachable(mount, staged));
      policy.links = launch.root->links;
    } else {
      // Java and ssh look for their home in /etc/passwd, not in HOME.
      SystemTree::Parts parts = tree->parts(own, has_workspace_home(launch.environment));
      for (const Mount& mount : parts.mounts) policy.mounts.push_back(reachable_quickly(mount, staged));
      policy.links.merge(parts.links);
    }
    for (const Mount& mount : hardware_) {
      if (std::ranges::count(own, mount) == 0) policy.mounts.push_back(mount);
    }
    for (const Mount& mount : cgroup_view_.mounts(cgroup_name, launch.limits))
      policy.mounts.push_back(reachable_quickly(mount, staged));
    for (const Mount& mount : own) policy.mounts.push_back(reachable(mount, staged));
    for (const Mount& node : gpus.nodes) policy.devices.push_back(reachable(node, staged));
    BubblewrapCall call = bubblewrap_call(policy);
    call.arguments.insert(call.arguments.begin(), bubblewrap_);

    Confinement confinement{
        .cgroup_name = cgroup_name,
        .cgroup_limits = launch.limits,
        .supervisors = 1 + init_threads(launch),  // With bubblewrap.
        .plan = {.private_network = true,
                 .account = account_,
                 .staged = std::move(staged),
                 .program = std::move(call.arguments)},
        .missing_program_remedy =
            "a sandbox sees only the programs under /usr, so add others to sandbox.read_only_paths and "
            "sandbox.path in worker.toml"};
    for (const auto& [fd, content] : call.inputs)
      confinement.inherited[fd] = memory_file("trimus-input", content);
    return confinement;
  }

  std::shared_ptr<const LaunchFacilities> facilities_;
  Egress& egress_;
  fs::path bubblewrap_;
  std::optional<Account> account_;
  std::vector<fs::path> extra_path_;
  std::vector<fs::path> extra_mounts_;
  SandboxPolicy policy_;
  std::vector<Mount> granted_;  // From sandbox.read_only_paths.
  std::vector<Mount> hardware_ = hardware_mounts();
  SystemTrees trees_;
  CgroupView cgroup_view_;
};

// Runs `true` the way a task would be run, under every limit that the host claims to enforce.
void try_out(Isolation& sandbox) {
  const AdapterSupport support = sandbox.support();
  ResourceLimits limits{.pids_limit = 1, .tmp_size = kMiB, .shm_size = kMiB};
  if (support.limits_memory) limits.memory = 256 * kMiB;
  if (support.limits_cpus) limits.cpus = 0.5;
  const auto run = sandbox.start({.run = RunId::generate(),
                                  .company = CompanyId::initial(),
                                  .command = {"true"},
                                  .limits = limits,
                                  .in = open_file("/dev/null", O_RDONLY),
                                  .out = open_file("/dev/null", O_WRONLY),
                                  .err = open_file("/dev/null", O_WRONLY),
                                  .on_denial = [](const Denial&) {}});
  if (!wait_readable({run->ended_fd()}, Clock::now() + std::chrono::seconds(60))) run->kill();
  const Exit exit = run->finish();
  if (exit.failure) throw RunRefused(*exit.failure);
  if (exit.code != 0) throw std::runtime_error(fmt::format("a sandboxed `true` exited with {}", *exit.code));
}

}  // namespace

std::string sandbox_remedy(std::string_view failure,
                           const std::function<std::string(const char* setting)>& read_setting) {
  const auto says = [&](std::string_view words) { return failure.find(words) != std::string_view::npos; };
  if (says("Unknown option")) return "install bubblewrap 0.8 or newer";
  if (trim(read_setting("user/max_user_namespaces")) == "0") {
    return "user namespaces are off: run `sysctl -w user.max_user_namespaces=15000`";
  }
  if (trim(read_setting("kernel/unprivileged_userns_clone")) == "0") {
    return "user namespaces are off: run `sysctl -w kernel.unprivileged_userns_clone=1`";
  }
  if (!says("not permitted") && !says("ermission")) return {};
  if (trim(read_setting("kernel/apparmor_restrict_unprivileged_userns")) == "1") {
    return "AppArmor restricts user namespaces on this host: load the profile install/apparmor/trimus-worker";
  }
  return "if the worker is in a container, that must allow it to make namespaces and mount /proc";
}

std::unique_ptr<Isolation> make_native_sandbox(std::shared_ptr<const LaunchFacilities> facilities,
                                               const SandboxConfig& config, Egress& egress) {
  auto sandbox = std::make_unique<NativeSandbox>(std::move(facilities), config, egress);
  try {
    try_out(*sandbox);
  } catch (const RunRefused& refusal) {
    const std::string remedy = sandbox_remedy(refusal.what(), [](const char* setting) {
      return read_kernel_file(fs::path("/proc/sys") / setting);
    });
    if (remedy.empty()) throw;
    throw std::runtime_error(fmt::format("{}; {}", refusal.what(), remedy));
  }
  return sandbox;
}

}  // namespace trimus::worker
