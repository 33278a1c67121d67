#pragma once

#include "coordinator/http/route.h"

namespace trimus::coordinator {

std::vector<Route> page_routes();
std::vector<Route> sign_in_routes();

}  // namespace trimus::coordinator
