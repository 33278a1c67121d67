// Whether the coordinator is alive, and whether it is ready.
#include "coordinator/model/refusals.h"
#include "coordinator/monitoring/routes.h"

namespace trimus::coordinator {
namespace {

constexpr std::chrono::seconds kReadinessPatience{3};

http::Response all_is_well() { return {.body = "{\"status\":\"ok\"}\n"}; }

// It leaves the store alone: a restart would not cure a full disk.
http::Response get_health(Call& /*call*/) { return all_is_well(); }

// Anybody may ask, so a refusal gives only the kind of fault.
http::Response get_readiness(Call& call) {
  const std::shared_future<void> answer = call.services.store.probe(Clock::now());
  if (answer.wait_for(kReadinessPatience) != std::future_status::ready)
    throw unavailable(
        "the store has not finished a write in 3 s; its disk or its database is stuck or overloaded");
  try {
    answer.get();
  } catch (const StoreFull&) {
    throw unavailable("the coordinator's disk is full; it will be ready again once there is room");
  }
  return all_is_well();
}

}  // namespace

std::vector<Route> probe_routes() {
  return {
      {"GET", "/healthz", Credential::none, get_health},
      {"HEAD", "/healthz", Credential::none, get_health},
      {"GET", "/readyz", Credential::none, get_readiness},
      {"HEAD", "/readyz", Credential::none, get_readiness},
  };
}

}  // namespace trimus::coordinator
