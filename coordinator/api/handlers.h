#pragma once

#include "coordinator/http/route.h"

// Each NAME_handlers.cpp ends with its rows of the route table.
namespace trimus::coordinator {

std::vector<Route> access_routes();
std::vector<Route> agent_routes();
std::vector<Route> audit_routes();
std::vector<Route> task_routes();
std::vector<Route> explain_routes();
std::vector<Route> file_routes();
std::vector<Route> artifact_routes();
std::vector<Route> usage_routes();
std::vector<Route> price_routes();
std::vector<Route> a2a_routes();
std::vector<Route> egress_routes();
std::vector<Route> fleet_routes();
std::vector<Route> invitation_routes();
std::vector<Route> enrolment_routes();
std::vector<Route> worker_routes();
std::vector<Route> peer_routes();

}  // namespace trimus::coordinator
