#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

// What dpkg and rpm say that packages put in /etc and /var. `host` is the root of the host's files, and every
// other path is as the host names it.
namespace trimus::worker {

// Each file, with the digest that it had when it was shipped. Empty on a host that has neither database.
// Throws std::runtime_error if one cannot be read.
std::multimap<std::filesystem::path, std::string> shipped_files(const std::filesystem::path& host);

bool has_digest(std::string_view content, std::string_view digest);

// One of these changes whenever a package is installed or removed.
std::vector<std::filesystem::path> package_databases();

}  // namespace trimus::worker
