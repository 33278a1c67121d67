#pragma once

#include <sched.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shared/model/denial.h"
#include "shared/model/ids.h"
#include "shared/model/outcome.h"
#include "shared/model/placement.h"
#include "shared/os/environment.h"
#include "shared/os/unique_fd.h"
#include "shared/time/clock.h"
#include "worker/run/process_test.h"
#include "worker/run/run_refused.h"

namespace trimus::worker {

// The host's `source`, as a confined run finds it at `target`.
struct Mount {
  std::filesystem::path source;
  std::filesystem::path target;
  bool writable = false;

  bool operator==(const Mount&) const = default;
};

// The GPUs that are one run's alone.
struct GpuAccess {
  std::vector<std::string> uuids;
  // A launcher keeps copies of these descriptors open until the run's last process is gone.
  std::vector<int> locks;
  std::vector<Mount> nodes;
  // For the native sandbox.
  std::vector<Mount> descriptions;  // Of the hardware, from /sys.
  std::vector<Mount> libraries;     // The driver's, where they are not under /usr.
};

// The isolation that doctor's rows name, if they concern only sandboxes that run on an image.
inline constexpr const char* kImageIsolation = "image";

// What a native sandbox has in place of the host's programs and their files.
struct ImageRoot {
  std::vector<Mount> mounts;                                     // Parents first.
  std::map<std::filesystem::path, std::filesystem::path> links;  // Where each is, to what it says.
  std::string shell;
};

// All that an isolation is told about a run.
struct Launch {
  RunId run;
  CompanyId company;
  std::vector<std::string> setup;  // If not empty it runs first, in the same confinement, with no stdin.
  std::vector<std::string> command;
  Environment environment;  // The task's `env` and the run's context. The isolation adds PATH and the like.
  ResourceLimits limits;    // With the host's defaults applied.
  // Where `limits` can have no memory, a native sandbox is ended if it is seen to hold more than this.
  std::optional<std::uint64_t> watched_memory;
  std::optional<cpu_set_t> processors;  // To pin it to.
  // For the docker adapter. Then `command` may be empty. An empty `image`, which no task can name, is one of
  // the worker's own that holds no program, for a command that comes in `mounts`.
  std::optional<ContainerSpec> container;
  // Chosen by the worker, never by a task. A source may lie beneath a directory that only the worker can
  // enter.
  std::vector<Mount> mounts;
  std::vector<Mount> volumes;  // The same, but what is mounted beneath one comes along in every isolation.
  GpuAccess gpus;
  std::filesystem::path directory;  // Where it starts, as the run sees it. Empty, the isolation chooses.
  // A port on the host's loopback that a confined run reaches as kBrokerHost, port 80, whatever the rules.
  std::optional<std::uint16_t> broker_port;
  UniqueFd in;
  UniqueFd out;
  UniqueFd err;
  // Called from another thread, never after finish() has returned. It must not block.
  std::function<void(const Denial&)> on_denial;
  // What takes long before a run can start, such as a pull, says so here, from within start(). It gives up
  // when `stop_fd` is readable, or at `start_by`.
  std::function<void(const std::string&)> on_progress = [](const std::string&) {};
  int stop_fd = -1;
  Deadline start_by = Deadline::max();
  bool uses_entrypoint = true;            // Whether `command` follows the ENTRYPOINT of the task's image.
  std::shared_ptr<const ImageRoot> root;  // Its files stay for as long as this does.
};

// How the main process ended.
struct Exit {
  std::optional<int> code;           // 128 plus the signal if one ended it. Unset if it never started.
  std::optional<Failure> failure;    // A cause more exact than "it exited with that code".
  std::vector<std::string> notices;  // For the submitter: limits that were met, whether or not it failed.
  std::vector<Failure> limits_met;
};

// A started run, used by one thread. The destructor kills it and waits as finish() does.
class Execution {
 public:
  virtual ~Execution() = default;

  // Readable once the main process has ended.
  virtual int ended_fd() const = 0;
  // The test may outlive this, and any thread may call it.
  virtual ProcessTest process_test() const = 0;
  // Those that it is known to have met so far. It does not block.
  virtual std::vector<Failure> limits_met() = 0;
  // SIGTERM, then SIGKILL, for every process of the run. Neither blocks.
  virtual void terminate() = 0;
  virtual void kill() = 0;
  // Call once, when ended_fd() is readable. Returns when no process, connection or cgroup of the run
  // remains, so that nothing holds `out` or `err` any more.
  virtual Exit finish() = 0;
};

// One way to confine a run. Any thread may call it.
class Isolation {
 public:
  virtual ~Isolation() = default;

  // What this host can enforce, or why it cannot offer the isolation at all.
  virtual AdapterSupport support() const = 0;
  // The networks that a task may name, each with the cause if it cannot be used.
  virtual std::map<std::string, std::optional<std::string>> networks() const { return {}; }
  // The uid and gid that a run sees as its own, if those are not what the host sees.
  virtual std::optional<std::uint32_t> mapped_id() const { return std::nullopt; }
  // Changes whenever the programs that such a run finds may have. It may pull an image, as start() would.
  virtual std::string tools(const Launch& /*launch*/) { return {}; }
  // Throws RunRefused if a protection cannot be applied: nothing ever falls back to less.
  virtual std::unique_ptr<Execution> start(Launch launch) = 0;
  // Ends and removes what an earlier process of this worker left, and nothing of any other worker's. Called
  // before the first start().
  virtual void remove_leftovers() = 0;
};

}  // namespace trimus::worker
