#pragma once

#include "coordinator/api/routes.h"

namespace trimus::coordinator {

std::vector<Route> insight_routes();

}  // namespace trimus::coordinator
