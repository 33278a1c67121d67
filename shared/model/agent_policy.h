#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "shared/json/field.h"
#include "shared/model/adapter.h"

// What a task asks of an agent CLI that only some hosts allow, and what one host allows.
namespace trimus {

// Names, and never values, so that tasks which differ only in those can share a queue.
struct CliDemands {
  std::set<std::string> arguments;  // As allowed_args names them.
  std::set<std::string> variables;
  std::optional<std::string> refusal;  // Set if no list can allow the task.

  bool operator==(const CliDemands&) const = default;
};

struct AgentPolicy {
  // Patterns, from the CLI's table in worker.toml.
  struct Allowed {
    std::vector<std::string> arguments;
    std::vector<std::string> variables;

    bool operator==(const Allowed&) const = default;
  };

  std::map<AgentCli, Allowed> clis;
  bool forbids_bypass = false;  // By its own guardrails or the coordinator's.

  // The cause and the remedy. Nothing for a CLI of which the host says nothing: it checks each run itself.
  std::optional<std::string> refusal_of(AgentCli cli, const CliDemands& demands) const;

  // Ignores the CLIs that it does not know.
  static AgentPolicy read(const Field& object);
  Json to_json() const;

  bool operator==(const AgentPolicy&) const = default;
};

// A task's demands under each adapter that may come to run it. Most tasks have none.
struct AgentNeeds {
  std::map<Adapter, CliDemands> unguarded;
  std::map<Adapter, CliDemands> guarded;  // On a host that forbids bypassing permissions.

  std::optional<std::string> refusal_by(const AgentPolicy& host, Adapter adapter) const;

  static AgentNeeds read(const Field& object);
  Json to_json() const;
};

}  // namespace trimus
