#include "coordinator/peering/peer_skills.h"

#include <nlohmann/json.hpp>

#include "coordinator/a2a/server/skills.h"
#include "coordinator/a2a/wire/extension.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

constexpr std::size_t kMostSkills = 256;
constexpr std::size_t kLongestSkill = 128;

void add_skill(std::vector<std::string>& skills, std::string_view name) {
  if (skills.size() < kMostSkills && name != kNoSkill)
    skills.push_back(printable(name.substr(0, kLongestSkill)));
}

}  // namespace

std::vector<std::string> skills_on(const a2a::AgentCard& card) {
  std::vector<std::string> skills;
  for (const a2a::Skill& skill : card.skills) add_skill(skills, skill.id);
  return skills;
}

Json offer_skills(Store& store, const Peer& peer) {
  const Caller caller = Caller::of_peer(peer.company, peer.id);
  std::vector<std::string> skills;
  for (const Agent& agent : store.read([&](Snapshot& db) { return skills_of(db, caller); }))
    add_skill(skills, agent.name);
  return {{"skills", skills}};
}

std::vector<std::string> read_skills(const Field& offer) {
  std::vector<std::string> skills;
  for (const Field& item : offer.at("skills").items()) add_skill(skills, item.text());
  return skills;
}

void remember_skills(Store& store, const Peer& peer, const std::vector<std::string>& skills) {
  if (skills == peer.skills) return;
  store.write([&](Transaction& db) {
    auto current = load_peer(db, peer.id);
    if (!current) return;
    current->skills = skills;
    update_peer(db, *current);
  });
}

}  // namespace trimus::coordinator
