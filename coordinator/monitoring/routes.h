#pragma once

#include "coordinator/api/routes.h"

namespace trimus::coordinator {

std::vector<Route> monitoring_routes();

}  // namespace trimus::coordinator
