#pragma once

#include <map>
#include <string_view>

namespace trimus::coordinator {

inline constexpr const char* kUnexplainedFailure = "the task failed; the agent's admin can see why";

// Every `failure.reason` of a run that this version knows, with a message that callers and peers may read.
const std::map<std::string_view, std::string_view>& failure_reasons();

}  // namespace trimus::coordinator
