#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "shared/json/field.h"
#include "shared/model/agent_policy.h"
#include "shared/model/finding.h"
#include "shared/model/task_spec.h"

// Whether a host can run a task. The scheduler routes by it, a waiting task is explained by it, and the
// worker checks it again before it starts anything.
namespace trimus {

// The part of a task that decides where it can run. Tasks with equal JSON here can share a queue.
struct Requirements {
  Adapter adapter = Adapter::sandbox;
  TagSet tags;
  ResourceLimits limits;
  std::chrono::seconds timeout{0};
  std::optional<ContainerSpec> container;
  bool has_command = false;  // Set only for `remote`, to tell which default adapters can take it.
  bool has_workspace = false;
  std::optional<WorkerId> worker;  // A reply can run only where its conversation is.
  int gpus = 0;
  std::set<std::string> volumes;
  std::optional<std::string> peer;   // The one that it names.
  bool needs_peer = false;           // It names a peer or a skill.
  bool suits_peer = false;           // It is `remote`, and has nothing that only a worker could honour.
  std::optional<std::string> image;  // Of a sandbox.
  AgentNeeds cli;  // of() leaves it empty, since a worker holds each run to the rules themselves.

  static Requirements of(const TaskSpec& spec);
  static Requirements read(const Field& object);
  Json to_json() const;
};

// What a host says of one adapter.
struct AdapterSupport {
  std::optional<std::string> unavailable;  // The cause and the remedy.
  bool limits_memory = false;
  bool limits_cpus = false;
  std::optional<std::string> no_gpus;  // The cause and the remedy, if it cannot hand a run the host's GPUs.

  bool operator==(const AdapterSupport&) const = default;
};

struct GpuDevice {
  std::string uuid;
  std::string model;

  bool operator==(const GpuDevice&) const = default;
};

struct VolumeGrant {
  bool writable = false;
  std::set<CompanyId> companies;

  bool operator==(const VolumeGrant&) const = default;
};

// Beside its workers, the scheduler has a host for each company's `lambda` calls, and one for each peer.
enum class HostKind { worker, lambda, peer };

// What a host accepts.
struct HostProfile {
  TagSet tags;
  int slots = 1;
  std::map<Adapter, AdapterSupport> adapters;
  ResourceLimits ceilings;
  std::optional<std::chrono::seconds> timeout_ceiling;
  std::optional<Adapter> default_adapter;    // What it runs a `remote` task with.
  std::optional<std::string> no_workspaces;  // The cause and the remedy, if it cannot give a run one.
  // For the docker adapter: patterns of images, and each network with the cause if it cannot be used now.
  std::vector<std::string> images;
  std::map<std::string, std::optional<std::string>> networks;
  // For sandboxes: each pattern of images with the companies that may use it, and the cause if none can run.
  std::map<std::string, std::set<CompanyId>> sandbox_images;
  std::optional<std::string> no_sandbox_images;
  AgentPolicy agent_policy;
  std::vector<Finding> doctor;  // What the worker found at its start. The fields above already allow for it.
  TagSet detected_tags;         // What it found by itself. A task matches these as it does `tags`.
  TagSet reserved_for;          // If there are any, it takes only tasks that ask for one of them.
  std::vector<GpuDevice> gpus;
  std::optional<std::uint64_t> memory;  // What its runs may ask for together.
  std::map<std::string, VolumeGrant> volumes;
  std::optional<std::string> paused;  // The cause and the remedy, while it claims nothing.
  bool draining = false;              // It was told to stop, and is finishing its runs.
  // The coordinator sets these two. They are never in the JSON, so that no hello can claim them.
  HostKind kind = HostKind::worker;
  std::optional<std::string> peer;  // Its name, if it is one.

  // Ignores keys and adapters that it does not know, so that a newer worker can join.
  static HostProfile read(const Field& object);
  Json to_json() const;

  bool operator==(const HostProfile&) const = default;
};

struct Obstacle {
  std::string kind;    // A stable word, such as `tag` or `image`.
  std::string phrase;  // Follows the worker's name: `lacks the tag "gpu"`.
};

// What the coordinator knows of a host's tags, and the host does not. It borrows both.
struct TagGrants {
  const TagSet& granted;
  const std::set<std::string>& protected_names;  // For these, only a granted tag meets a task's wish.

  static TagGrants none();
};

// Whether the task is of the sort that this kind of host takes: a worker has no business with `lambda`, nor a
// peer with a task that names another.
bool concerns(const HostProfile& host, const Requirements& task);

// All that keeps the host from ever running the task as it is set up now. What passes by itself, such as a
// busy slot or `paused`, is the scheduler's to add.
std::vector<Obstacle> obstacles(const HostProfile& host, const CompanyId& company, const Requirements& task,
                                const TagGrants& grants = TagGrants::none());

// Whether there are none. It is quicker, since it looks for no near spellings.
bool fits(const HostProfile& host, const CompanyId& company, const Requirements& task,
          const TagGrants& grants);

// The first of them, as the host checks before a run. It leaves out a tag that the host seems to lack, since
// that may have been granted. A tag is only a wish; all that guards the host, its reservation too, holds.
std::optional<std::string> host_refusal(const HostProfile& host, const CompanyId& company,
                                        const Requirements& task);

}  // namespace trimus
