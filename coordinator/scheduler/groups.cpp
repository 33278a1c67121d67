// The part of Scheduler that sorts hosts into groups, so that nothing has to look at each of them.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "coordinator/scheduler/scheduler.h"
#include "shared/json/json_of.h"

namespace trimus::coordinator {
namespace {

// Less what differs between like machines, and bears on no task.
Json essence_of(HostProfile profile) {
  for (GpuDevice& gpu : profile.gpus) gpu.uuid.clear();
  std::erase_if(profile.doctor, [](const Finding& row) { return row.status != Finding::Status::broken; });
  return profile.to_json();
}

}  // namespace

Scheduler::Host& Scheduler::changing(Host& host) {
  if (!std::exchange(host.has_changed, true)) changed_.push_back(&host);
  return host;
}

Scheduler::Make& Scheduler::make_of(Host& host) {
  if (host.make) return *host.make;
  const std::string description = to_text(Json::array(
      {host.profile ? essence_of(*host.profile) : Json(), json_of(host.identity.companies), host.granted_tags,
       host.revoked, host.kind() == HostKind::worker ? "" : host.identity.id.str()}));
  host.make = makes_[description].lock();
  if (host.make) return *host.make;
  // Now and then, so that it takes constant time on average.
  if (makes_.size() > 2 * hosts_.size())
    std::erase_if(makes_, [](const auto& make) { return make.second.expired(); });
  makes_[description] = host.make = std::make_shared<Make>();
  return *host.make;
}

const Scheduler::Groups& Scheduler::groups(Deadline now) {
  for (auto next = going_offline_.begin(); next != going_offline_.end() && next->first <= now; ++next)
    changing(*next->second);
  for (Host* host : changed_) refile(*host, now);
  changed_.clear();
  return groups_;
}

void Scheduler::refile(Host& host, Deadline now) {
  host.has_changed = false;
  const Allotment free = free_on(host);
  const Standing standing{&make_of(host),
                          host.is_online(now),
                          host.drained,
                          host.is_full(),
                          free.gpus,
                          free.memory,
                          hold_on(host) != nullptr ? &host : nullptr};
  const auto group = groups_.try_emplace(standing).first;
  const bool stays = host.filing && host.filing->group == group && host.filing->name == host.identity.name;
  if (const auto& old = host.filing) {
    old->group->second.parked.erase(old->parked);
    if (old->going_offline) going_offline_.erase(*old->going_offline);
    if (!stays) old->group->second.by_name.erase({old->name, host.identity.id});
    if (old->group != group && old->group->second.by_name.empty()) groups_.erase(old->group);
  }
  if (!stays) group->second.by_name.emplace(std::pair(host.identity.name, host.identity.id), &host);
  if (host.parked != 0) group->second.parked.emplace(host.parked, &host);
  host.filing = {host.make, group, host.identity.name, host.parked};
  if (standing.is_online && host.heartbeat == nullptr)
    host.filing->going_offline = going_offline_.emplace(host.online_until, &host);
}

std::vector<Scheduler::Host*> Scheduler::longest_parked(const std::function<bool(const Host&)>& which,
                                                        Deadline now) {
  std::vector<Host*> hosts;
  for (const auto& [standing, group] : groups(now)) {
    if (!group.parked.empty() && which(group.any())) hosts.push_back(group.parked.begin()->second);
  }
  std::ranges::sort(hosts, {}, &Host::parked);
  return hosts;
}

}  // namespace trimus::coordinator
