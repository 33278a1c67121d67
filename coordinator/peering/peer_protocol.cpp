#include "coordinator/peering/peer_protocol.h"

#include <fmt/core.h>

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

void require_same_peer_protocol(std::uint64_t joiners) {
  if (joiners == protocol::kVersion) return;
  throw http::Error(
      400, protocol::code::kProtocolMismatch,
      fmt::format("the invited instance speaks protocol {} and the inviting one {}; upgrade the {} "
                  "instance's trimus-coordinator",
                  joiners, protocol::kVersion, joiners < protocol::kVersion ? "invited" : "inviting"));
}

std::vector<std::string> skills_on(const a2a::AgentCard& card) {
  std::vector<std::string> skills;
  for (const std::string& id : card.skill_ids) add_skill(skills, id);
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
