#include "coordinator/store/agents.h"

#include "coordinator/store/storage_use.h"

#include <fmt/core.h>

#include "coordinator/model/refusals.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

const std::string kSelectAgents =
    "SELECT name, definition, created_at, updated_at, skill_description, skill_is_public "
    "FROM agents WHERE company = $1";

}  // namespace

template <>
Agent Row::take() {
  Agent agent{text(), text(), take<Timestamp>(), take<Timestamp>()};
  if (auto description = take_optional<std::string>())
    agent.publication = Publication{std::move(*description), take<bool>()};
  return agent;
}

void save_agent(Transaction& db, const CompanyId& company, const Agent& agent) {
  db.execute(
      "INSERT INTO agents (company, name, definition, created_at, updated_at) VALUES ($1, $2, $3, $4, $5) "
      "ON CONFLICT (company, name) DO UPDATE SET definition = $3, updated_at = $5",
      company, agent.name, agent.definition, agent.created_at, agent.updated_at);
  recount_settings(db, company);
}

void save_publication(Transaction& db, const CompanyId& company, const Agent& agent) {
  const auto& skill = agent.publication;
  db.execute(
      "UPDATE agents SET skill_description = $3, skill_is_public = $4 WHERE company = $1 AND name = $2",
      company, agent.name, skill ? std::optional(skill->description) : std::nullopt,
      skill && skill->is_public);
}

std::optional<Agent> find_agent(Snapshot& db, const CompanyId& company, std::string_view name) {
  return db.find<Agent>(kSelectAgents + " AND name = $2", company, name);
}

Agent existing_agent(Snapshot& db, const CompanyId& company, std::string_view name) {
  if (auto agent = find_agent(db, company, name)) return std::move(*agent);
  const auto meant =
      nearest(name, db.list<std::string>("SELECT name FROM agents WHERE company = $1", company));
  throw not_found(fmt::format("no agent {} in the company {}; {}", quote(name), company.str(),
                              meant ? "did you mean " + quote(*meant) + "?" : "see `trimus agent list`"));
}

std::vector<Agent> list_agents(Snapshot& db, const CompanyId& company) {
  return db.list<Agent>(kSelectAgents + " ORDER BY name", company);
}

std::vector<Agent> list_published_agents(Snapshot& db, const CompanyId& company) {
  return db.list<Agent>(kSelectAgents + " AND skill_description IS NOT NULL ORDER BY name", company);
}

std::size_t count_agents(Snapshot& db, const CompanyId& company) {
  return db.get<std::size_t>("SELECT COUNT(*) FROM agents WHERE company = $1", company);
}

void delete_agent(Transaction& db, const CompanyId& company, std::string_view name) {
  db.execute("DELETE FROM agents WHERE company = $1 AND name = $2", company, name);
  recount_settings(db, company);
}

}  // namespace trimus::coordinator
