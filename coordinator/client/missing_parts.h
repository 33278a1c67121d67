#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "shared/json/json.h"
#include "shared/model/omission.h"

namespace trimus::cli {

// What an attempt's log, patch, artifacts and result lack, from `result.incomplete`.
class MissingParts {
 public:
  using Parts = std::set<Omission::Part>;

  // `attempt` is by default the latest. For any other, `task` must have its `runs`.
  explicit MissingParts(const Json& task, std::optional<std::int64_t> attempt = {});

  bool any_of(const Parts& parts) const;
  std::vector<Omission> in(const Parts& parts) const;
  // Names on stderr what these parts lack, and returns whether that is anything.
  bool say_those_in(const Parts& parts) const;
  // Names on stderr all that is missing.
  void say_all() const;
  // For a command that delivers one part: names what that lacks, if anything, and then ends the command
  // with 1.
  void fail_if_in(Omission::Part part) const;

 private:
  std::vector<Omission> omissions_;
};

}  // namespace trimus::cli
