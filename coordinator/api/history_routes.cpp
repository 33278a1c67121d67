#include "coordinator/api/history_routes.h"

#include "coordinator/api/history_handlers.h"

namespace trimus::coordinator {

std::vector<Route> insight_routes() {
  using namespace handlers;
  using enum Role;
  const std::string company = "/v1/companies/:company";
  const std::string artifacts = company + "/tasks/:id/artifacts/files";
  return {
      {"GET", company + "/activity", viewer, get_activity, {"period", "step", "until"}},
      {"GET",
       company + "/egress/timeline",
       viewer,
       get_denial_timeline,
       {"period", "step", "until", "name", "task"}},
      {"GET", "/v1/egress/presets", viewer, get_egress_presets, {"cursor", "limit"}},
      {"GET", artifacts, viewer, get_artifact_files, {"attempt", "cursor", "limit"}},
      {"GET", artifacts + "/:index", viewer, get_artifact_file, {"attempt"}},
  };
}

}  // namespace trimus::coordinator
