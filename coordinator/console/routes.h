#pragma once

#include "coordinator/http/route.h"

namespace trimus::coordinator {

std::vector<Route> console_routes();

}  // namespace trimus::coordinator
