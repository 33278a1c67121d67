#pragma once

#include "coordinator/http/route.h"

namespace trimus::coordinator {

std::vector<Route> egress_routes();

}  // namespace trimus::coordinator
