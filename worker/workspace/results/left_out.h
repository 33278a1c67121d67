#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "shared/model/omission.h"
#include "shared/model/outcome.h"

// How a run's result says what could not be collected: single files, or a whole part.
namespace trimus::worker {

class RunLog;

// Something that a patch or a set of artifacts lacks.
struct LeftOut {
  std::string path;
  const char* reason = nullptr;  // One of Omission's. Null if it has no content, so that nothing is lost.
  std::string why;               // Callers see it, so it names no secret.
  std::optional<std::string> secret;  // The name of the one that it holds, for the log.
};

// For a file of `size` bytes that does not fit within `limit`, alone or beside the smaller ones.
LeftOut too_large(std::string path, std::uint64_t size, std::uint64_t limit);

// Runs a step that collects `part` of what a run left, and returns whether it worked. If it throws, a success
// becomes a failure, any other outcome keeps its reason, and `result.incomplete` lists the part either way.
bool try_to_collect(std::optional<Omission::Part> part, Outcome& outcome, RunLog& log,
                    const std::function<void()>& step);

// Names the first few dozen in the log and in `result.incomplete`, and counts the rest.
void report_left_out(Omission::Part part, std::vector<LeftOut> files, RunLog& log);

}  // namespace trimus::worker
