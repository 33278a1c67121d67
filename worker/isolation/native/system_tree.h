#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "worker/isolation/isolation.h"

namespace trimus::worker {

// A directory that holds a sandbox's /etc and /var: copies of the host's public files, and the identity
// files. It never changes, and stays for as long as this does.
class SystemTree {
 public:
  SystemTree(std::filesystem::path directory, UniqueFd lock, std::vector<Mount> prepared_for)
      : directory_(std::move(directory)), lock_(std::move(lock)), prepared_for_(std::move(prepared_for)) {}

  const std::filesystem::path& directory() const { return directory_; }

  struct Parts {
    std::vector<Mount> mounts;
    std::map<std::filesystem::path, std::filesystem::path> links;
  };
  // What puts it in a sandbox. Nothing can be made within a read-only mount, so a directory in which one of
  // `others` needs a mount point comes entry by entry.
  Parts parts(const std::vector<Mount>& others, bool has_workspace_home) const;

 private:
  void add(const std::filesystem::path& name, const std::vector<std::filesystem::path>& needed,
           Parts& parts) const;

  std::filesystem::path directory_;
  UniqueFd lock_;
  std::vector<Mount> prepared_for_;
};

// Keeps the tree for this host's present packages. Workers that use one store share their trees, so only the
// first pays to make one. Any thread may call it.
class SystemTrees {
 public:
  // It uses the first of `stores` in which it can make a tree, and throws std::runtime_error if there is
  // none. `host` is the root of the host's files. The tree has mount points in /etc for `granted`.
  SystemTrees(std::filesystem::path host, std::vector<std::filesystem::path> stores,
              const std::vector<Mount>& granted);

  // Renews it if packages have changed. If that fails, it logs why and gives the earlier one.
  std::shared_ptr<const SystemTree> current();

 private:
  void renew();

  const std::filesystem::path host_;
  const std::vector<std::filesystem::path> stores_;
  std::vector<Mount> mount_points_;
  std::mutex mutex_;
  std::vector<std::filesystem::path> signs_;
  std::string signs_seen_;
  std::shared_ptr<const SystemTree> tree_;
};

}  // namespace trimus::worker
