#pragma once

#include "coordinator/http/route.h"

namespace trimus::coordinator {

// All that the coordinator serves.
const std::vector<Route>& routes();

// Those that belong on the listener of `services.site`. `services` must outlive the server.
void add_routes(http::Server& server, const Services& services);

}  // namespace trimus::coordinator
