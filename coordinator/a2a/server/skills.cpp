#include "coordinator/a2a/server/skills.h"

#include <fmt/core.h>

#include "coordinator/a2a/wire/agent_card.h"
#include "coordinator/a2a/wire/extension.h"
#include "coordinator/http/site.h"
#include "coordinator/tasks/grants.h"
#include "shared/base/version.h"
#include "shared/json/json_of.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

Json skill_of(const Agent& agent) {
  const std::string& description = agent.publication.value().description;
  Json tags = Json::array({"text"});
  if (takes_files(agent)) tags.push_back("files");
  return {{"id", agent.name},
          {"name", agent.name},
          {"description", description.empty() ? "The agent " + agent.name : description},
          {"tags", std::move(tags)}};
}

void declare_security(Json& card, const char* name, const char* kind, Json scheme) {
  card["securitySchemes"][name][kind] = std::move(scheme);
  card["securityRequirements"].emplace_back()["schemes"][name]["list"] = Json::array();
}

Json card_with(const Services& services, const std::vector<Agent>& skills) {
  const auto served_by = [&](const char* binding, const char* version) -> Json {
    return {{"url", services.a2a_url.str() + a2a::kServicePath},
            {"protocolBinding", binding},
            {"protocolVersion", version}};
  };
  const Json extension{
      {"uri", kTrimusExtensionUri},
      {"description", "Exact logs, large files and typed outcomes, and no repeated send runs twice"}};
  Json card{
      {"name", "Trimus"},
      {"description", "Runs published agents. If there are several, name one in a message's metadata.skill"},
      {"version", version()},
      {"supportedInterfaces",
       {served_by(a2a::kJsonRpc, a2a::kVersion), served_by(a2a::kHttpJson, a2a::kVersion),
        served_by(a2a::kJsonRpc, a2a::kOldVersion)}},
      {"capabilities",
       {{"streaming", true},
        {"pushNotifications", false},
        {"extendedAgentCard", true},
        {"extensions", Json::array({extension})}}},
      {"defaultInputModes", {"text/plain", "application/json", "application/octet-stream"}},
      {"defaultOutputModes",
       {"text/plain", "application/json", "text/x-diff", "application/gzip", "application/octet-stream"}},
      {"skills", json_array(skills, skill_of)}};
  // The protocol requires one.
  if (skills.empty()) {
    card["skills"].push_back(
        {{"id", kNoSkill},
         {"name", "None listed"},
         {"description", "The extended card lists the skills that a credential can run, if any"},
         {"tags", Json::array({"placeholder"})}});
  }
  declare_security(card, "token", "httpAuthSecurityScheme", {{"scheme", "Bearer"}});
  // A client may choose any of the requirements, so none is listed that this listener would not take.
  if (services.site->listener == Listener::private_ca)
    declare_security(card, "certificate", "mtlsSecurityScheme", Json::object());
  return card;
}

}  // namespace

bool takes_files(const Agent& agent) {
  const Json definition = parse_json(agent.definition);
  return accepts_workspaces(definition) &&
         Field(definition).at("adapter").parsed(parse_adapter) != Adapter::lambda;
}

std::vector<Agent> skills_of(Snapshot& db, const Caller& caller) {
  std::vector<Agent> agents = list_published_agents(db, caller.company);
  std::erase_if(agents, [&](const Agent& agent) { return !caller.may_run(agent.name); });
  return agents;
}

Agent choose_skill(Snapshot& db, const Caller& caller, const std::optional<std::string>& name) {
  if (name) {
    auto agent = find_agent(db, caller.company, to_lower(trim(*name)));
    if (agent && agent->publication && caller.may_run(agent->name)) return std::move(*agent);
  }
  std::vector<Agent> skills = skills_of(db, caller);
  if (skills.empty()) {
    throw InvalidInput(
        "skill: no agent is published to this caller; an admin can publish one with `trimus agent publish "
        "NAME`");
  }
  if (!name && skills.size() == 1) return std::move(skills.front());
  std::vector<std::string> names;
  names.reserve(skills.size());
  for (Agent& skill : skills) names.push_back(std::move(skill.name));
  if (name)
    throw InvalidInput(fmt::format("skill: there is no skill {}; {}", quote(*name), suggest(*name, names)));
  throw InvalidInput("skill: there are several, so name one in the message's metadata.skill: " +
                     join(names, ", "));
}

Json public_card(const Services& services, const CompanyId& company) {
  std::vector<Agent> skills =
      services.store.read([&](Snapshot& db) { return list_published_agents(db, company); });
  std::erase_if(skills, [](const Agent& agent) { return !agent.publication.value().is_public; });
  return card_with(services, skills);
}

Json extended_card(const Services& services, const Caller& caller) {
  return card_with(services, services.store.read([&](Snapshot& db) { return skills_of(db, caller); }));
}

}  // namespace trimus::coordinator
