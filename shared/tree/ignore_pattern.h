#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace trimus {

inline constexpr std::string_view kAnyNames = "**";

// One line of a .gitignore file.
struct IgnorePattern {
  std::vector<std::string> names;
  bool is_exception = false;
  bool is_for_directories = false;
  bool is_anchored = false;

  static std::vector<IgnorePattern> parse_all(std::string_view text);
  // With its line end.
  std::string line() const;
};

// Each takes the text of a .gitignore file, and gives whole lines without comments, which can be joined.
std::string rules_as_written(std::string_view text);
// What says the same about the content of the subdirectory `name`, from within that.
std::string rules_within(std::string_view name, std::string_view text);
// What says the same from above, of a file that lies in `directory`, which ends in a slash.
std::string rules_above(std::string_view directory, std::string_view text);

}  // namespace trimus
