#include "coordinator/insight/routes.h"

namespace trimus::coordinator {

std::vector<Route> insight_routes() { return {}; }

}  // namespace trimus::coordinator
