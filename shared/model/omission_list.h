#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "shared/model/omission.h"
#include "shared/model/run_result.h"

namespace trimus {

// Collects the entries of `result.incomplete` within a size. Each part has its own share, so a thousand files
// that a patch lacks cannot hide a gap in the log. What does not fit is counted in one further entry.
class OmissionList {
 public:
  // A part's entries take at most this much as JSON, and the one that counts the rest under 256 bytes more.
  explicit OmissionList(std::size_t bytes_per_part) : bytes_per_part_(bytes_per_part) {}

  // The reason and the message are made printable, and cut if long. The path is kept exactly, or not at all.
  void add(Omission omission);
  std::vector<Omission> entries() const;

 private:
  struct Share {
    std::size_t bytes = 0;
    std::uint64_t unlisted = 0;
    std::string reason;  // Of the first that is unlisted.
  };

  std::size_t bytes_per_part_;
  std::vector<Omission> listed_;
  std::map<Omission::Part, Share> shares_;
};

// Makes the result if there is none.
void add_omission(std::optional<RunResult>& result, Omission omission);

}  // namespace trimus
