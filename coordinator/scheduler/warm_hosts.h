#pragma once

#include <list>
#include <map>
#include <string>
#include <vector>

#include "shared/model/ids.h"

namespace trimus::coordinator {

// Which hosts have lately run a task with each source of files, and so may have those ready. It is only a
// hint, so it forgets the sources that have gone unused longest. Not synchronised.
class WarmHosts {
 public:
  static constexpr std::size_t kMostSources = 10'000;
  static constexpr std::size_t kMostHosts = 8;  // For each.

  void note(const std::string& source, const WorkerId& host);
  // The latest first.
  std::vector<WorkerId> find(const std::string& source) const;

 private:
  struct Entry {
    std::string source;
    std::vector<WorkerId> hosts;
  };

  std::list<Entry> entries_;  // The latest first.
  std::map<std::string, std::list<Entry>::iterator> by_source_;
};

}  // namespace trimus::coordinator
