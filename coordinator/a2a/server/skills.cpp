#include "coordinator/a2a/server/skills.h"

#include <fmt/core.h>

#include "coordinator/a2a/wire/extension.h"
#include "coordinator/tasks/grants.h"
#include "shared/base/version.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

a2a::Skill skill_of(const Agent& agent) {
  const std::string& description = agent.publication.value().description;
  a2a::Skill skill{.id = agent.name,
                   .name = agent.name,
                   .description = description.empty() ? "The agent " + agent.name : description,
                   .tags = {"text"}};
  if (takes_files(agent)) skill.tags.emplace_back("files");
  return skill;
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

a2a::AgentCard card_with(const std::vector<Agent>& skills, const http::Url& origin) {
  a2a::AgentCard card{
      .name = "Trimus",
      .description = "Runs published agents. If there are several, name one in a message's metadata.skill",
      .version = std::string(version()),
      .interfaces = a2a::served_interfaces(origin.str()),
      .streaming = true,
      .has_extended_card = true,
      .extensions = {{.uri = kTrimusExtensionUri,
                      .description =
                          "Exact logs, large files and typed outcomes, and no repeated send runs twice"}},
      .input_modes = {"text/plain", "application/json", "application/octet-stream"},
      .output_modes = {"text/plain", "application/json", "text/x-diff", "application/gzip",
                       "application/octet-stream"}};
  for (const Agent& agent : skills) card.skills.push_back(skill_of(agent));
  // The protocol requires one.
  if (card.skills.empty()) {
    card.skills.push_back(
        {.id = kNoSkill,
         .name = "None listed",
         .description = "The extended card lists the skills that a credential can run, if any",
         .tags = {"placeholder"}});
  }
  return card;
}

}  // namespace trimus::coordinator
