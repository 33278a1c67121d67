#pragma once

#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <string_view>

// How the task program and the checker both describe files, with none of the product's code.
namespace trimus::faults {

// What stands at each path.
using Listing = std::map<std::string, std::string>;

inline const std::string kListedDirectory = "directory";
inline const std::string kListedAbsent = "absent";

inline std::string listed_file(std::string_view content, bool is_executable = false) {
  return (is_executable ? "executable " : "file ") + std::to_string(content.size()) + " " +
         std::to_string(std::hash<std::string_view>()(content));
}

inline std::string listed_link(const std::string& target) { return "link " + target; }

// All beneath `top`, but for the content of a `.git`. Throws std::system_error.
inline Listing list_tree(const std::filesystem::path& top) {
  namespace fs = std::filesystem;
  Listing listing;
  for (fs::recursive_directory_iterator entry(top), end; entry != end; ++entry) {
    const std::string path = entry->path().lexically_relative(top);
    if (path == ".git") {
      entry.disable_recursion_pending();
    } else if (entry->is_symlink()) {
      listing[path] = listed_link(fs::read_symlink(*entry));
    } else if (entry->is_directory()) {
      listing[path] = kListedDirectory;
    } else {
      std::ostringstream content;
      content << std::ifstream(entry->path()).rdbuf();
      const fs::perms runs = entry->status().permissions() & fs::perms::owner_exec;
      listing[path] = listed_file(content.view(), runs != fs::perms::none);
    }
  }
  return listing;
}

// One word for all of it.
inline std::string fingerprint(const Listing& listing) {
  std::string text;
  for (const auto& [path, what] : listing) text.append(path).append("\n").append(what).append("\n");
  return std::to_string(std::hash<std::string>()(text));
}

}  // namespace trimus::faults
