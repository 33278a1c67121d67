#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "shared/net/endpoint.h"

namespace trimus {

// A URL cut into its parts, each as it was written. This alone decides where a URL's host ends. What a URL
// may hold besides is for each of its uses to say.
//
// Errors are InvalidInput, and repeat at most the host and port, since the rest may hold a key.
struct UrlParts {
  std::string scheme;                // Lowercase. Empty if the text starts with its host.
  std::optional<std::string> login;  // Without its @.
  std::string authority;             // `host[:port]`, not yet checked.
  std::string path;                  // Empty, or with its first slash.
  std::string query;                 // Empty, or with its ?.
  std::string fragment;              // Empty, or with its #.

  // Refuses spaces, control characters and backslashes, on which other parsers disagree.
  static UrlParts parse(std::string_view text);

  bool is_web() const { return scheme == "https" || scheme == "http"; }
  // Whether nothing but a slash follows the host and port.
  bool ends_at_host() const { return path.size() <= 1 && query.empty() && fragment.empty(); }
  // With no port written, it is 80 for `http` and otherwise 443.
  Endpoint endpoint() const;
  std::string str() const;
};

}  // namespace trimus
