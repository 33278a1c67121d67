#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "coordinator/store/tasks.h"
#include "shared/model/log_chunk.h"
#include "shared/model/outcome.h"

// What callers and peers may read of Trimus's own words. Failures, refusals and notices are written for the
// company's members, and may name a host's paths, a provider's URL, a secret or another peer. So only what is
// listed here is passed on, and a new message is private until it is added.
namespace trimus::coordinator {

// The same reason, with a message that depends on nothing but that and the exit code.
Failure neutral_failure(const std::string& reason, std::optional<int> exit_code = {});

// Whether a refusal of a task is about something that its caller sent.
bool is_about_callers_input(std::string_view refusal);

// As read_log. Each private notice is a line of as many spaces, so that an offset means the same to everyone.
std::vector<LogChunk> read_log_as_caller(Snapshot& db, const Run& run, std::uint64_t offset);

}  // namespace trimus::coordinator
