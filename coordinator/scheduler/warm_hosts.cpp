#include "coordinator/scheduler/warm_hosts.h"

namespace trimus::coordinator {

void WarmHosts::note(const std::string& source, const WorkerId& host) {
  if (const auto known = by_source_.find(source); known != by_source_.end()) {
    entries_.splice(entries_.begin(), entries_, known->second);
  } else {
    entries_.push_front({source});
    by_source_.emplace(source, entries_.begin());
  }
  std::vector<WorkerId>& hosts = entries_.front().hosts;
  std::erase(hosts, host);
  hosts.insert(hosts.begin(), host);
  if (hosts.size() > kMostHosts) hosts.pop_back();
  if (entries_.size() <= kMostSources) return;
  by_source_.erase(entries_.back().source);
  entries_.pop_back();
}

std::vector<WorkerId> WarmHosts::find(const std::string& source) const {
  const auto known = by_source_.find(source);
  return known == by_source_.end() ? std::vector<WorkerId>() : known->second->hosts;
}

}  // namespace trimus::coordinator
