#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

// The rule for which files of the host's /etc and /var a sandbox has. A file must be readable by everyone and
// show no credential, and be either just as a package shipped it, or in a place where the system generates
// public data. `host` is the root of the host's files, and every other path is as the host names it.
namespace trimus::worker {

struct PublicFileSink {
  std::function<void(const std::filesystem::path&, std::string_view content, bool executable)> file;
  // Called only after the last file.
  std::function<void(const std::filesystem::path&, const std::filesystem::path& target)> link;
};

// Throws std::runtime_error, and what `sink` throws.
void read_public_files(const std::filesystem::path& host, const PublicFileSink& sink);

// Changes whenever what that reads may have. It reads no file's content.
std::string describe_public_files(const std::filesystem::path& host);

// A few paths, with `host` in front. One of them changes when packages, libraries or certificates do.
std::vector<std::filesystem::path> signs_of_change(const std::filesystem::path& host);

}  // namespace trimus::worker
