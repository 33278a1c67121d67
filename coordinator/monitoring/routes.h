#pragma once

#include "coordinator/http/route.h"

namespace trimus::coordinator {

std::vector<Route> monitoring_routes();

}  // namespace trimus::coordinator
