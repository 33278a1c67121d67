#include "coordinator/console/routes.h"

#include "coordinator/console/handlers.h"

namespace trimus::coordinator {

std::vector<Route> console_routes() {
  using namespace handlers;
  // A page's query is for its script.
  const auto page = [](const char* pattern, http::Response (*handler)(Call&)) {
    return Route{"GET", pattern, Credential::none, handler, {}, RouteStyle::page};
  };
  return {
      page("/", get_page),
      page("/sign-in", get_page),
      page("/companies/*page", get_page),
      page("/assets/*path", get_asset),
      {"POST", "/v1/console/links", Role::viewer, create_link},
      {"POST", "/v1/console/sessions", Credential::none, sign_in},  // The link's code is in the body.
      {"GET", "/v1/console/session", Role::viewer, get_session},
      {"DELETE", "/v1/console/session", Role::viewer, sign_out},
  };
}

}  // namespace trimus::coordinator
