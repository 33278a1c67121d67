#pragma once

#include "coordinator/http/route.h"

namespace trimus::coordinator {

std::vector<Route> probe_routes();
std::vector<Route> metrics_routes();

}  // namespace trimus::coordinator
