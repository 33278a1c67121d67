#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "worker/host/host_context.h"
#include "worker/isolation/container/container_policy.h"
#include "worker/isolation/container/images.h"

namespace trimus::worker {

// The files that the worker puts in a container's /etc. It decides the container's groups from its image's
// passwd and group, and names there the ids that the worker chose: Node, ssh and git fail for an id with no
// name. Any thread may call it. `engine` must outlive it.
class EtcFiles {
 public:
  EtcFiles(const Engine& engine, const HostContext& context);
  EtcFiles(const EtcFiles&) = delete;
  EtcFiles& operator=(const EtcFiles&) = delete;
  ~EtcFiles();

  // `home` is for `policy.account`, if that is set. A sandbox also gets its shell and its /etc/hosts. Throws
  // std::runtime_error.
  void set_accounts(const Image& image, const std::string& home, ContainerPolicy& policy);
  // A read-only file with this content, which lasts as long as this object.
  Mount mount_of(const std::string& content, const char* target);

 private:
  // Empty if the image has none. Unset if it has something else there, such as a link, which is left alone.
  struct Files {
    std::optional<std::string> passwd;
    std::optional<std::string> group;
    bool has_bash = false;
  };

  Files files_of(const Image& image);

  const Engine& engine_;
  const WorkerId worker_;
  const std::filesystem::path directory_;  // Holds the files that containers are given.
  std::mutex mutex_;
  std::map<std::string, Files> by_image_;  // Guarded by mutex_, as is the directory.
};

}  // namespace trimus::worker
