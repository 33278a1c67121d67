#include "coordinator/monitoring/routes.h"

#include "coordinator/model/refusals.h"
#include "coordinator/monitoring/metrics.h"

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

http::Response get_metrics(Call& call) {
  // Only an operator's token lacks a company, and the monitor's that an operator made for the instance.
  const std::optional<CompanyId>& company = call.token().company;
  Exposition page;
  expose_companies(page, call.services, company);
  if (!company) expose_instance(page, call.services);
  return {.body = page.text(), .content_type = Exposition::kContentType};
}

}  // namespace

std::vector<Route> monitoring_routes() {
  return {
      {"GET", "/healthz", Credential::none, get_health},
      {"HEAD", "/healthz", Credential::none, get_health},
      {"GET", "/readyz", Credential::none, get_readiness},
      {"HEAD", "/readyz", Credential::none, get_readiness},
      {"GET", "/metrics", Role::monitor, get_metrics},
  };
}

}  // namespace trimus::coordinator
