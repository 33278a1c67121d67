#pragma once

#include <chrono>
#include <optional>

namespace trimus::faults {

// Kills a coordinator that has default settings and this many real workers, keeps it down for `outage`, and
// times from its new start until it lists them all as online. Each must then run a task. Nothing if some did
// not return within minutes.
std::optional<std::chrono::milliseconds> time_comeback(int workers, std::chrono::seconds outage);

}  // namespace trimus::faults
