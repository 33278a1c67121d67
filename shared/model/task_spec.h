#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "shared/json/field.h"
#include "shared/model/adapter.h"
#include "shared/model/agent_options.h"
#include "shared/model/container_spec.h"
#include "shared/model/endpoint_spec.h"
#include "shared/model/ids.h"
#include "shared/model/picture.h"
#include "shared/model/resource_limits.h"
#include "shared/model/tags.h"
#include "shared/model/workspace_spec.h"
#include "shared/os/environment.h"
#include "shared/text/units.h"

namespace trimus {

// How large a submitted task may be. The coordinator's settings can change each.
struct TaskSizeLimits {
  std::size_t prompt_bytes = 8 * kMiB;  // With its attachments.
  std::size_t task_bytes = kMiB;        // All but the prompt, as JSON.
  std::size_t value_bytes = 64 * kKiB;  // One argument or variable.
};

struct AdapterConfig {
  std::vector<std::string> command;
  std::vector<std::string> setup;  // Runs first, confined alike.
  // If not empty, `setup` runs once for each content of the files that match.
  std::vector<std::string> cache_setup;
  std::vector<std::string> check;  // Runs last, confined alike, and decides the outcome.
  Environment env;
  ResourceLimits limits;
  std::optional<ContainerSpec> container;  // Set for the docker adapter, and no other.
  std::optional<std::string> image;        // What a sandbox has in place of the host's programs.
  AgentOptions agent;
  std::optional<EndpointSpec> endpoint;  // Set for the lambda adapter, and no other.
  std::optional<std::string> peer;       // Only for `remote`: the one peer that may take it.
  std::optional<std::string> skill;      // Only for `remote`: what to ask of a peer. No worker takes it.

  bool operator==(const AdapterConfig&) const = default;
};

// Makes a task the next turn of a conversation. The coordinator sets it, and takes it from no submitter.
struct Continuation {
  RunId conversation;       // The run that began it.
  RunId previous;           // The run that is replied to.
  WorkerId worker;          // It holds the conversation's files, or stands for the peer that does.
  bool adds_files = false;  // The task's upload is new, and goes on top of those files.

  bool operator==(const Continuation&) const = default;
};

// An agent's name follows the rules of a company's. Throws InvalidInput.
std::string parse_agent_name(std::string_view text);

// So does a volume's.
std::string parse_volume_name(std::string_view text);

// And a peer's.
std::string parse_peer_name(std::string_view text);

// A skill is named by another's software, so its case is kept: any printable text of up to 256 bytes.
std::string parse_skill(std::string_view text);

inline constexpr std::size_t kMaxDelegations = 16;  // The longest `via`.
inline constexpr int kMaxGpus = 256;                // On one host, and so for one task.

// What a submitter asks for. docs/reference/topics/tasks.md describes each field.
struct TaskSpec {
  Adapter adapter = Adapter::sandbox;
  AdapterConfig config;
  std::string prompt;  // Arrives on stdin.
  TagSet tags;
  int priority = 0;  // Higher goes first.
  std::chrono::seconds timeout{3600};
  int max_attempts = 1;
  std::optional<std::string> idempotency_key;
  std::map<std::string, std::string> issue;  // Keys as in TRIMUS_ISSUE_<KEY>, but lowercase.
  std::optional<std::string> agent;  // The preset that the coordinator took the adapter and secrets from.
  std::set<std::string> secrets;
  std::optional<WorkspaceSpec> workspace;  // Set whenever there are artifacts.
  std::vector<std::string> artifacts;
  std::optional<Continuation> continues;
  int gpus = 0;
  std::set<std::string> volumes;
  std::optional<std::chrono::seconds> queue_timeout;  // How long each attempt may wait to start.
  // The instances that have delegated it, first to last. The coordinator sets it, and takes it from no
  // submitter.
  std::vector<std::string> via;
  bool interactive = false;  // Somebody stands ready to answer it, and to follow it up.
  std::vector<Picture> attachments;

  // Whether it names a peer or a skill, so that no worker may take it.
  bool is_for_peer() const { return config.peer || config.skill; }
  // The dotted name of a field that could not go to a peer with it, if it has one.
  std::optional<std::string> field_for_workers() const;

  // Refuses unknown keys: a worker that ignored one might run a task with less protection than it asked for.
  static TaskSpec read(const Field& object);
  // Canonical: two spellings of one request give the same JSON, which read() takes back.
  Json to_json() const;
  // A `remote` task as this adapter would run it. Throws InvalidInput if it cannot.
  TaskSpec resolved_to(Adapter chosen) const;
  // Throws InvalidInput naming the field and the limit.
  void check_size(const TaskSizeLimits& limits) const;

  bool operator==(const TaskSpec&) const = default;
};

}  // namespace trimus
