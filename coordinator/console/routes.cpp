#include "coordinator/console/routes.h"

namespace trimus::coordinator {

std::vector<Route> console_routes() { return {}; }

}  // namespace trimus::coordinator
