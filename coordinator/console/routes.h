#pragma once

#include "coordinator/api/routes.h"

namespace trimus::coordinator {

std::vector<Route> console_routes();

}  // namespace trimus::coordinator
