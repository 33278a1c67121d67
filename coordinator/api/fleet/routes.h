#pragma once

#include "coordinator/http/route.h"

namespace trimus::coordinator {

std::vector<Route> fleet_routes();
std::vector<Route> invitation_routes();
std::vector<Route> enrolment_routes();
std::vector<Route> worker_routes();
std::vector<Route> peer_routes();

}  // namespace trimus::coordinator
