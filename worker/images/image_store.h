#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "worker/host/disks.h"
#include "worker/host/host_context.h"
#include "worker/images/image_source.h"
#include "worker/images/unpacked_image.h"
#include "worker/settings/config.h"
#include "worker/workspace/cache/cache.h"

namespace trimus::worker {

// The cause and the remedy, if no sandbox of this host can run on an image.
std::optional<std::string> image_obstacle(const SandboxConfig& config, const HostContext& host);

// For HostProfile::sandbox_images.
std::map<std::string, std::set<CompanyId>> image_grants(const SandboxConfig& config,
                                                        const std::set<CompanyId>& companies);

struct ImageRequest {
  std::string name;
  std::optional<CompanyId> company;  // Unset for the host's owner, who may use what any company may.
  std::function<void(const std::string&)> on_progress;
  // It is given up when this is readable, or at the deadline.
  int stop_fd = -1;
  Deadline deadline = Deadline::max();
};

// The images that sandboxes run on, each unpacked once for its digest. Any thread may call it.
class ImageStore {
 public:
  // Takes up what an earlier process left in `directory`. `config` and `host` must outlive it.
  ImageStore(const WorkerConfig& config, const HostContext& host, const std::filesystem::path& directory);

  // Fetches it if it must. It is not evicted while the pointer lives. Throws RunRefused.
  std::shared_ptr<const UnpackedImage> obtain(const ImageRequest& request);

  // Evicts unused images until all are within sandbox.image_cache_size.
  void trim() { cache_.trim(); }
  // Evicts unused images to free that many bytes. Returns whether room is on its way.
  bool make_room(std::uint64_t bytes);

 private:
  class Fetch;

  Cache::Hold from_registry(const ImageSource& source, Fetch& fetch);
  Cache::Hold unpacked(const ImageSource& source, const std::string& digest, Fetch& fetch);
  void forget_evicted_names();

  const SandboxConfig& config_;
  const Environment& environment_;
  const Disks disks_;
  // For each name, the digest that its registry gave, then the cause if it has since been silent. Dated by
  // the asking.
  const std::filesystem::path names_;
  Trash trash_;
  Cache cache_;
  std::mutex mutex_;
  std::condition_variable name_freed_;
  std::set<std::string> busy_names_;
};

}  // namespace trimus::worker
