#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace trimus {

// For timeouts and leases: a step of the wall clock must not move them.
using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;

// For records that people read.
using Timestamp = std::chrono::sys_time<std::chrono::milliseconds>;

Timestamp wall_now();

// RFC 3339 in UTC: 2026-01-31T12:00:00.000Z.
std::string format_timestamp(Timestamp time);
Timestamp parse_timestamp(std::string_view text);

}  // namespace trimus
