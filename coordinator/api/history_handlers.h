#pragma once

#include "coordinator/http/call.h"
#include "coordinator/store/denials.h"

namespace trimus::coordinator::handlers {

// series_handlers.cpp
http::Response get_activity(Call& call);
http::Response get_denial_timeline(Call& call);

// artifact_handlers.cpp
http::Response get_artifact_files(Call& call);
http::Response get_artifact_file(Call& call);

// api/egress_handlers.cpp
http::Response get_egress_presets(Call& call);
DenialFilter read_denial_filter(const Call& call);

}  // namespace trimus::coordinator::handlers
