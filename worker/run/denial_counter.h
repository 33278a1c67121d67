#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "shared/model/denial.h"
#include "shared/os/io.h"

namespace trimus::worker {

// Tallies one run's denials in bounded memory. Any thread may call it, and it never waits for I/O.
class DenialCounter {
 public:
  static constexpr std::size_t kMaxNotices = 20;

  // Denials that differ in name, port or reason are distinct. Those past `max_distinct` share one tally.
  // `provider_hosts` are those of this worker's model providers, for which no rule is to be advised.
  explicit DenialCounter(std::size_t max_distinct, std::set<std::string> provider_hosts = {})
      : max_distinct_(max_distinct), provider_hosts_(std::move(provider_hosts)) {}

  void count(Denial denial, Timestamp now);

  struct Changes {
    std::vector<DenialTally> tallies;  // Those that have changed.
    std::vector<std::string> notices;  // For the first of each of the first kMaxNotices kinds.
  };
  // What has happened since the last call.
  Changes take_changes();
  // Readable while there are changes.
  int changes_fd() const { return has_output_.fd(); }

 private:
  const std::size_t max_distinct_;
  const std::set<std::string> provider_hosts_;
  const EventFd has_output_;
  std::mutex mutex_;
  std::map<Denial, DenialTally> tallies_;
  std::set<Denial> changed_;
  std::vector<std::string> notices_;
};

}  // namespace trimus::worker
