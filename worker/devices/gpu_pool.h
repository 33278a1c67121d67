#pragma once

#include <filesystem>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "shared/model/ids.h"
#include "shared/os/unique_fd.h"
#include "shared/time/clock.h"
#include "worker/settings/device_config.h"

namespace trimus::worker {

// Hands each GPU to one run at a time, whatever the coordinator has counted. A GPU is busy while its file is
// locked, and a run's launcher shares that lock until the run's last process is gone, so it outlasts a killed
// worker. A container can hold no descriptor: its run is noted in the file, and the engine is asked. Any
// thread may call it.
class GpuPool {
 public:
  // Must answer false when it cannot tell.
  using ContainerIsGone = std::function<bool(const RunId&)>;

  struct Request {
    RunId run;
    int count = 0;
    bool in_container = false;
    Deadline deadline;
    int stop_fd = -1;
    std::function<void()> on_wait = [] {};  // Called once, if they are not free at once.
  };

  // Destroy it when the run has been finished. The pool must outlive it.
  class Lease {
   public:
    explicit Lease(GpuPool& pool) : pool_(pool) {}
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    const std::vector<Gpu>& gpus() const { return gpus_; }
    std::vector<int> locks() const;

   private:
    friend GpuPool;

    GpuPool& pool_;
    std::vector<Gpu> gpus_;
    std::vector<UniqueFd> locks_;
  };

  GpuPool(std::vector<Gpu> gpus, std::filesystem::path directory, ContainerIsGone container_is_gone);

  // All of them, or null at the deadline or the stop. Requests are served in order, so one for several is not
  // starved. Throws std::system_error.
  std::unique_ptr<Lease> take(const Request& request);
  // The UUIDs of those that no lease has, and that are busy all the same. Throws std::system_error.
  std::set<std::string> stuck();

 private:
  bool gather(Lease& lease, int count);
  // The GPU's file, locked, if the GPU is free.
  UniqueFd lock_if_free(const Gpu& gpu) const;
  // Whether the locked file names no container that may exist. If so it is left empty.
  bool clear_note(const UniqueFd& lock) const;

  const std::vector<Gpu> gpus_;
  const std::filesystem::path directory_;
  const ContainerIsGone container_is_gone_;
  const std::string boot_;
  std::mutex mutex_;
  std::list<const Request*> line_;  // Guarded by mutex_.
  // Held while a lease's files are locked or unlocked, so that those are never taken for stuck.
  std::mutex leased_mutex_;
  std::set<std::string> leased_;
};

}  // namespace trimus::worker
