#include "coordinator/api/routes.h"

#include "coordinator/a2a/server/bindings.h"
#include "coordinator/api/access/routes.h"
#include "coordinator/api/common/parameters.h"
#include "coordinator/api/egress/routes.h"
#include "coordinator/api/fleet/routes.h"
#include "coordinator/api/tasks/routes.h"
#include "coordinator/console/routes.h"
#include "coordinator/http/server/caller_shares.h"
#include "coordinator/http/site.h"
#include "coordinator/monitoring/routes.h"
#include "shared/protocol/messages.h"

namespace trimus::coordinator {
namespace {

void admit(const Route& route, Call& call) {
  if (const Role* role = std::get_if<Role>(&route.access)) {
    call.authenticate_token_or_session(route.method != "GET");
    call.authorise(*role, route.pattern.starts_with(kCompanyPath));
    return;
  }
  switch (std::get<Credential>(route.access)) {
    case Credential::worker_certificate:
      return call.authenticate_worker(certs::Validity::current);
    case Credential::renewable_certificate:
      return call.authenticate_worker(certs::Validity::renewable);
    case Credential::a2a_caller:
      return call.accept_caller(authenticate_caller(call));
    case Credential::invitation:  // It is in the body, so the handler checks it.
    case Credential::none:
      return;
  }
}

// Hosts and peers have only the private listener, where they can verify the CA and show a certificate.
bool belongs_on(Listener listener, const Route& route) {
  if (listener == Listener::private_ca || std::holds_alternative<Role>(route.access)) return true;
  const Credential credential = std::get<Credential>(route.access);
  if (credential == Credential::a2a_caller || route.style == RouteStyle::a2a)
    return listener == Listener::public_certificate;
  return credential == Credential::none;
}

// Load balancers ask by address.
bool is_probe(const Route& route) { return route.pattern == "/healthz" || route.pattern == "/readyz"; }

// These have to work on a full disk.
bool takes_away(const Route& route) { return route.method == "DELETE" || route.pattern.ends_with("/revoke"); }

// Gives what `answer` does, but a failure of the store becomes a refusal.
template <class Answer>
auto in_spite_of_store(const bool& may_have_written, const Answer& answer) {
  try {
    return answer();
  } catch (const StoreFull&) {
    throw unavailable(
        "the coordinator's disk is full, so nothing was changed; try again once its operator has made room");
  } catch (const StoreAway&) {
    // A code of its own, so that no client takes the same request to another coordinator unasked.
    if (may_have_written) {
      throw http::Error(503, "outcome_unknown",
                        "the coordinator lost its database during this request, which may have taken effect; "
                        "look before you repeat it");
    }
    throw unavailable("the coordinator cannot reach its database; try again");
  } catch (const StoreError&) {
    // The store has logged the cause, which is not for every caller's eyes.
    throw unavailable("the coordinator cannot use its store, and its log says why; try again");
  }
}

// Only a few of one company's reads go at a time, so that they leave readers and processors for the others.
// Lists and the files of archives, which may take long, have turns apart from the rest.
std::unique_ptr<http::CallerShares::Holding> take_turn_to_read(const Route& route, const Call& call) {
  static const unsigned cores = std::thread::hardware_concurrency();
  static http::CallerShares lists(std::clamp(cores / 2, 1U, 3U));
  static http::CallerShares archives(std::clamp(cores / 2, 1U, 3U));
  static http::CallerShares others(std::clamp(cores / 2, 1U, 5U));
  if (route.method != "GET" || !std::holds_alternative<Role>(route.access)) return nullptr;
  const bool is_of_one_thing = route.pattern.find(':', kCompanyPath.size()) != std::string::npos;
  const bool is_list = !is_of_one_thing && !route.query_keys.empty();
  http::CallerShares& usual = is_list ? lists : others;
  http::CallerShares& turns = route.pattern.find("/artifacts/") != std::string::npos ? archives : usual;
  const std::optional<CompanyId>& company = call.token().company;
  auto turn = turns.take(company ? company->str() : "", 1, Clock::now() + std::chrono::seconds(60));
  if (!turn) throw unavailable("too many of this company's requests are waiting; try again");
  return turn;
}

http::Response serve(const Route& route, const Services& services, http::Request& request) {
  if (services.site->listener == Listener::public_certificate && !is_probe(route))
    check_host(*services.site, request);
  bool may_have_written = false;
  http::Response response = in_spite_of_store(may_have_written, [&] {
    Call call(services, request);
    admit(route, call);
    if (route.style == RouteStyle::trimus) call.accept_query(route.query_keys);
    if (takes_away(route)) services.store.write([](Transaction& db) { db.use_reserve(); });
    const auto turn = take_turn_to_read(route, call);
    may_have_written = route.method != "GET";
    return route.handler(call);
  });
  if (response.parked) {
    response.parked->look = [may_have_written, look = std::move(response.parked->look)] {
      return in_spite_of_store(may_have_written, look);
    };
  }
  return response;
}

}  // namespace

const std::vector<Route>& routes() {
  static const std::vector<Route> table = [] {
    std::vector<Route> all;
    for (const auto& group :
         {access_routes(), agent_routes(),    audit_routes(),      task_routes(),      explain_routes(),
          file_routes(),   artifact_routes(), usage_routes(),      price_routes(),     a2a_routes(),
          egress_routes(), fleet_routes(),    invitation_routes(), enrolment_routes(), worker_routes(),
          peer_routes(),   probe_routes(),    metrics_routes(),    page_routes(),      sign_in_routes(),
          storage_routes()})
      all.insert(all.end(), group.begin(), group.end());
    return all;
  }();
  return table;
}

void add_routes(http::Server& server, const Services& services) {
  for (const Route& route : routes()) {
    if (!belongs_on(services.site->listener, route)) continue;
    server.route(route.method, route.pattern, [&route, &services](http::Request& request) {
      try {
        return serve(route, services, request);
      } catch (const http::Error& error) {
        if (route.style != RouteStyle::a2a) throw;
        return a2a::refusal(error);
      }
    });
  }
  if (services.site->listener != Listener::private_ca) return;
  // A worker of an earlier protocol would repeat these for ever. Its hello gets the refusal that says to
  // upgrade.
  for (const char* path : {"/v1/worker/claim", "/v1/worker/confirm", "/v1/worker/heartbeat"}) {
    server.route("POST", path, [](http::Request& /*request*/) -> http::Response {
      throw http::Error(409, protocol::code::kHelloRequired,
                        "this worker is older than the coordinator; upgrade it");
    });
  }
}

}  // namespace trimus::coordinator
