#include "coordinator/monitoring/routes.h"

namespace trimus::coordinator {

std::vector<Route> monitoring_routes() { return {}; }

}  // namespace trimus::coordinator
