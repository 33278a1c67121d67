#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "shared/net/endpoint.h"

namespace trimus::http {

// An `http://` or `https://` URL. The parsers throw InvalidInput, which does not repeat the text, since that
// may hold a key.
struct Url {
  Endpoint endpoint;
  bool uses_tls = true;
  std::string target;  // The path and query, percent-encoded. Empty for a URL that names only a server.

  // Drops a fragment, and encodes what is not ASCII. Refuses another scheme, a user or password, a space and
  // a control character. The target is at least a slash.
  static Url parse(std::string_view text);
  // `[https://]host[:port]`, with no target.
  static Url parse_coordinator(std::string_view text);

  // `host`, or `host:port` if the port is not the scheme's own.
  std::string authority() const;
  // `https://host[:port]`. Equal origins have equal text. Messages use this, since a query may hold a key.
  std::string origin() const;
  // With no target, the port is always written.
  std::string str() const;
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
std::string percent_decode(std::string_view text);
std::string with_query(std::string_view path, const Query& query);

}  // namespace trimus::http
