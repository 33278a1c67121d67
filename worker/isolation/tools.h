#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace trimus::worker {

// For Isolation::tools. It changes when a program in one of these directories, or a library of the system's,
// is added, removed or replaced.
std::string describe_tools(std::vector<std::filesystem::path> directories);

}  // namespace trimus::worker
