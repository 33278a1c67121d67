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

// Decides a container's groups from its image's /etc/passwd and /etc/group, and names there the ids that the
// worker chose: Node, ssh and git fail for an id with no name. Any thread may call it. `engine` must outlive
// it.
class ImageAccounts {
 public:
  ImageAccounts(const Engine& engine, const HostContext& context);
  ImageAccounts(const ImageAccounts&) = delete;
  ImageAccounts& operator=(const ImageAccounts&) = delete;
  ~ImageAccounts();

  // `home` is for `policy.account`, if that is set. Throws std::runtime_error.
  void apply(const Image& image, const std::string& home, ContainerPolicy& policy);

 private:
  // Empty if the image has none. Unset if it has something else there, such as a link, which is left alone.
  struct Files {
    std::optional<std::string> passwd;
    std::optional<std::string> group;
  };

  Files files_of(const Image& image);
  Mount mount_of(const std::string& content, const char* target);

  const Engine& engine_;
  const WorkerId worker_;
  const std::filesystem::path directory_;  // Holds the files that containers are given.
  std::mutex mutex_;
  std::map<std::string, Files> by_image_;  // Guarded by mutex_, as is the directory.
};

}  // namespace trimus::worker
