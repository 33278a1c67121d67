#pragma once

#include "coordinator/http/route.h"

namespace trimus::coordinator {

std::vector<Route> access_routes();
std::vector<Route> agent_routes();
std::vector<Route> audit_routes();

}  // namespace trimus::coordinator
