#pragma once

#include <set>

#include "coordinator/store/sql.h"
#include "shared/model/ids.h"

// A company's named presets.
namespace trimus::coordinator {

// Makes an agent a skill, which A2A callers can run.
struct Publication {
  std::string description;
  bool is_public = false;  // The card that needs no credential shows it too.

  bool operator==(const Publication&) const = default;
};

struct Agent {
  std::string name;
  std::string definition;  // What it gives its tasks, as canonical JSON.
  Timestamp created_at;
  Timestamp updated_at;
  std::optional<Publication> publication;

  std::set<std::string> secrets() const;
};

// Makes it, or replaces all but its `created_at` and `publication`.
void save_agent(Transaction& db, const CompanyId& company, const Agent& agent);
void save_publication(Transaction& db, const CompanyId& company, const Agent& agent);
std::optional<Agent> find_agent(Snapshot& db, const CompanyId& company, std::string_view name);
// A 404 that names the nearest agent, if there is none of this name.
Agent existing_agent(Snapshot& db, const CompanyId& company, std::string_view name);
// By name.
std::vector<Agent> list_agents(Snapshot& db, const CompanyId& company);
std::vector<Agent> list_published_agents(Snapshot& db, const CompanyId& company);
std::size_t count_agents(Snapshot& db, const CompanyId& company);
void delete_agent(Transaction& db, const CompanyId& company, std::string_view name);

}  // namespace trimus::coordinator
