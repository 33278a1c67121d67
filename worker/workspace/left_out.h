#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shared/model/omission.h"

namespace trimus::worker {

class RunLog;

// Something that a patch or a set of artifacts lacks.
struct LeftOut {
  std::string path;
  const char* reason = nullptr;  // One of Omission's. Null if it has no content, so that nothing is lost.
  std::string why;               // Callers see it, so it names no secret.
  std::optional<std::string> secret;  // The name of the one that it holds, for the log.
};

// Names the first few dozen in the log and in `result.incomplete`, and counts the rest.
void report_left_out(Omission::Part part, std::vector<LeftOut> files, RunLog& log);

}  // namespace trimus::worker
