#pragma once

#include "shared/program/command_line.h"

namespace trimus {

// tests/reference/generate.py makes docs/reference and the man pages from what `PROGRAM __describe` prints.
inline constexpr std::string_view kDescribeCommand = "__describe";

// The command tree and the settings, as JSON.
std::string describe_program(const CLI::App& app, const std::vector<SettingInfo>& settings);

}  // namespace trimus
