#pragma once

#include "coordinator/http/call.h"

namespace trimus::coordinator {

// It tells nothing of the companies that the call's token cannot see.
Json worker_view(const Call& call, const Worker& worker);
// With what its host accepts, and what its doctor found.
Json worker_detail_view(const Call& call, const Worker& worker);

}  // namespace trimus::coordinator
