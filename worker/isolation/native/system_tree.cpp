#include "worker/isolation/native/system_tree.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "shared/base/version.h"
#include "shared/log/log.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/encoding.h"
#include "worker/isolation/kernel_file.h"
#include "worker/isolation/native/public_files.h"
#include "worker/isolation/sandbox_policy.h"
#include "worker/isolation/tools.h"

namespace trimus::worker {
namespace {

// Beside /etc and /var in the tree.
constexpr const char* kWorkspacePasswd = "/passwd-with-workspace";
constexpr const char* kTreeLock = "lock";
constexpr const char* kUtcZone = "/usr/share/zoneinfo/Etc/UTC";

// The first entry for a name stands. Links must come last, so that nothing is written through one.
class TreeWriter {
 public:
  explicit TreeWriter(fs::path root) : root_(std::move(root)) { directory("/"); }

  void directory(const fs::path& name) {
    if (!directories_.insert(name).second) return;
    if (name.has_relative_path()) directory(name.parent_path());
    fs::create_directory(place(name));
    fs::permissions(place(name), fs::perms{0755});
  }

  void file(const fs::path& name, std::string_view content, bool executable = false) {
    if (!claim(name)) return;
    const UniqueFd file = open_file(place(name), O_WRONLY | O_CREAT | O_EXCL);
    write_all(file.get(), content);
    checked(::fchmod(file.get(), executable ? 0755 : 0644), "set the mode of", place(name).native());
  }

  void link(const fs::path& name, const fs::path& target) {
    if (claim(name)) fs::create_symlink(target, place(name));
  }

 private:
  fs::path place(const fs::path& name) const { return root_ / name.relative_path(); }

  bool claim(const fs::path& name) {
    for (fs::path above = name; above.has_relative_path(); above = above.parent_path()) {
      if (leaves_.contains(above)) return false;
    }
    if (directories_.contains(name)) return false;
    directory(name.parent_path());
    return leaves_.insert(name).second;
  }

  fs::path root_;
  std::set<fs::path> directories_;
  std::set<fs::path> leaves_;
};

std::map<fs::path, std::string> made_up_files() {
  std::map<fs::path, std::string> files = identity_files(kSandboxHome, host_shell());
  files[kWorkspacePasswd] = identity_files(kWorkspaceHome, host_shell()).at("/etc/passwd");
  return files;
}

void write_tree(const fs::path& root, const fs::path& host, const std::vector<Mount>& mount_points) {
  TreeWriter tree(root);
  for (const auto& [name, content] : made_up_files()) tree.file(name, content);
  for (const Mount& mount : mount_points) {
    if (fs::is_directory(mount.source)) {
      tree.directory(mount.target);
    } else {
      tree.file(mount.target, "");
    }
  }
  read_public_files(host, {.file = [&](auto&&... entry) { tree.file(entry...); },
                           .link = [&](auto&&... entry) { tree.link(entry...); }});
  tree.link("/etc/mtab", "../proc/self/mounts");
  tree.link("/var/tmp", "../tmp");
  if (fs::exists(kUtcZone)) tree.link("/etc/localtime", kUtcZone);
}

// Nothing is synced, so a tree serves only until the host restarts.
std::string tree_name(const fs::path& host, const std::vector<Mount>& mount_points) {
  std::string description =
      fmt::format("{} {}", version(), read_kernel_file("/proc/sys/kernel/random/boot_id"));
  for (const auto& [name, content] : made_up_files()) description += content;
  for (const Mount& mount : mount_points)
    description += fmt::format("{} {}\n", mount.target.native(), fs::is_directory(mount.source));
  return sha256_hex(description + describe_public_files(host)).substr(0, 32);
}

UniqueFd wait_for_lock(const fs::path& file, int kind) {
  UniqueFd lock = open_file(file, O_RDWR | O_CREAT);
  checked(TEMP_FAILURE_RETRY(::flock(lock.get(), kind)), "lock", file.native());
  return lock;
}

void remove_unused_trees(const fs::path& store) {
  for (const fs::directory_entry& entry : fs::directory_iterator(store)) {
    // A tree has its lock once it is whole, and loses it before anything else.
    const fs::path lock = entry.path() / kTreeLock;
    if (!entry.is_directory() || (fs::exists(lock) && !try_lock_file(lock))) continue;
    fs::remove(lock);
    fs::remove_all(entry);
  }
}

std::shared_ptr<const SystemTree> open_tree_in(const fs::path& store, const fs::path& host,
                                               const std::vector<Mount>& mount_points) {
  const fs::path directory = store / tree_name(host, mount_points);
  make_private_directory(store.parent_path());
  if (fs::create_directory(store)) fs::permissions(store, fs::perms{0755});
  const UniqueFd turn = wait_for_lock(store / kTreeLock, LOCK_EX);
  if (!fs::exists(directory / kTreeLock)) {
    remove_unused_trees(store);
    try {
      write_tree(directory, host, mount_points);
    } catch (const std::exception&) {
      fs::remove_all(directory);
      throw;
    }
  }
  return std::make_shared<const SystemTree>(directory, wait_for_lock(directory / kTreeLock, LOCK_SH),
                                            mount_points);
}

}  // namespace

SystemTree::Parts SystemTree::parts(const std::vector<Mount>& others, bool has_workspace_home) const {
  std::vector<fs::path> needed;
  for (const Mount& mount : others) {
    if (std::ranges::count(prepared_for_, mount.target, &Mount::target) == 0) needed.push_back(mount.target);
  }
  Parts parts;
  for (const char* name : {"/etc", "/var"}) add(name, needed, parts);
  if (has_workspace_home) parts.mounts.push_back({directory_.native() + kWorkspacePasswd, "/etc/passwd"});
  return parts;
}

void SystemTree::add(const fs::path& name, const std::vector<fs::path>& needed, Parts& parts) const {
  if (std::ranges::count(needed, name) > 0) return;
  const fs::path source = directory_ / name.relative_path();
  const fs::file_status status = fs::symlink_status(source);
  if (std::ranges::any_of(needed, [&](const fs::path& path) { return contains(name, path); })) {
    if (!fs::is_directory(status)) return;
    for (const fs::directory_entry& entry : fs::directory_iterator(source))
      add(name / entry.path().filename(), needed, parts);
  } else if (fs::is_symlink(status)) {
    parts.links[name] = fs::read_symlink(source);
  } else {
    parts.mounts.push_back({source, name});
  }
}

SystemTrees::SystemTrees(fs::path host, std::vector<fs::path> stores, const std::vector<Mount>& granted)
    : host_(std::move(host)), stores_(std::move(stores)) {
  std::ranges::copy_if(granted, std::back_inserter(mount_points_),
                       [](const Mount& mount) { return contains("/etc", mount.target); });
  renew();
}

void SystemTrees::renew() {
  signs_ = signs_of_change(host_);
  signs_seen_ = describe_tools(signs_);
  std::string causes;
  for (const fs::path& store : stores_) {
    try {
      tree_ = open_tree_in(store, host_, mount_points_);
      return;
    } catch (const std::exception& error) {
      causes.append(causes.empty() ? "" : "; ").append(error.what());
    }
  }
  throw std::runtime_error("cannot prepare a sandbox's /etc and /var: " + causes);
}

std::shared_ptr<const SystemTree> SystemTrees::current() {
  const std::lock_guard lock(mutex_);
  try {
    // Someone may have emptied the cache.
    if (describe_tools(signs_) != signs_seen_ || !fs::exists(tree_->directory() / kTreeLock)) renew();
  } catch (const std::exception& error) {
    log::warn("{}; restart the worker to try again", error.what());
  }
  return tree_;
}

}  // namespace trimus::worker
