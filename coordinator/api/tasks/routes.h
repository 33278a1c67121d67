#pragma once

#include "coordinator/http/route.h"

namespace trimus::coordinator {

std::vector<Route> task_routes();
std::vector<Route> explain_routes();
std::vector<Route> file_routes();
std::vector<Route> artifact_routes();
std::vector<Route> storage_routes();
std::vector<Route> usage_routes();
std::vector<Route> price_routes();
std::vector<Route> a2a_routes();

}  // namespace trimus::coordinator
