#pragma once

#include <variant>

#include "coordinator/http/call.h"

namespace trimus::coordinator {

// What a caller must present, if not a token.
enum class Credential { worker_certificate, renewable_certificate, invitation, a2a_caller, none };

// Whose rules a route follows. A2A ignores unknown query keys, and has its own form for refusals. A page
// of the console leaves its query to its script.
enum class RouteStyle { trimus, a2a, page };

struct Route {
  std::string method;
  std::string pattern;
  // A role means a token that has at least it, and that can see the pattern's `:company`.
  std::variant<Role, Credential> access;
  http::Response (*handler)(Call&);
  std::vector<std::string> query_keys;  // Any other is refused.
  RouteStyle style = RouteStyle::trimus;
};

}  // namespace trimus::coordinator
