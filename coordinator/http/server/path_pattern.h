#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace trimus::http {

using PathParameters = std::map<std::string, std::string, std::less<>>;

// A route's path, in the form that Server::route describes.
class PathPattern {
 public:
  explicit PathPattern(std::string_view pattern);

  // `path` has been split at each slash.
  bool matches(const std::vector<std::string>& path) const;
  // For one that matches.
  PathParameters parameters_in(const std::vector<std::string>& path) const;

 private:
  std::vector<std::string> segments_;
};

}  // namespace trimus::http
