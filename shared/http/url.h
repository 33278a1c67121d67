#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "shared/net/endpoint.h"

namespace trimus::http {

// Where a coordinator is: `https://host[:port]`.
struct Url {
  Endpoint endpoint;

  // The scheme may be left out. Throws InvalidInput for any other scheme, or a path.
  static Url parse(std::string_view text);
  std::string str() const { return "https://" + endpoint.str(); }
};

// The coordinators of one instance, in the order in which they are tried. There is at least one.
struct Urls {
  std::vector<Url> all;

  // With commas between them. Repeats are dropped. Throws InvalidInput.
  static Urls parse(std::string_view text);
  std::string str() const;
};

using Query = std::map<std::string, std::string, std::less<>>;

// For one path segment or query value.
std::string percent_encode(std::string_view text);
std::string with_query(std::string_view path, const Query& query);

}  // namespace trimus::http
