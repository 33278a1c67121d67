#include "coordinator/api/routes.h"

#include "coordinator/a2a/server/bindings.h"
#include "coordinator/api/a2a_handlers.h"
#include "coordinator/api/handlers.h"
#include "coordinator/api/peer_handlers.h"
#include "coordinator/console/routes.h"
#include "coordinator/http/site.h"
#include "coordinator/model/refusals.h"
#include "coordinator/monitoring/routes.h"
#include "coordinator/peering/peer_protocol.h"
#include "shared/protocol/files.h"

namespace trimus::coordinator {
namespace {

const std::string kCompany = "/v1/companies/:company";

Route a2a_route(const char* method, const std::string& path, http::Response (*handler)(Call&)) {
  return {method, a2a::kServicePath + path, Credential::a2a_caller, handler, {}, RouteStyle::a2a};
}

void admit(const Route& route, Call& call) {
  if (const Role* role = std::get_if<Role>(&route.access)) {
    call.authenticate_token_or_session(route.method != "GET");
    call.authorise(*role, route.pattern.starts_with(kCompany));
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

http::Response serve(const Route& route, const Services& services, http::Request& request) {
  if (services.site->listener == Listener::public_certificate && !is_probe(route))
    check_host(*services.site, request);
  bool may_have_written = false;
  try {
    Call call(services, request);
    admit(route, call);
    if (route.style == RouteStyle::trimus) call.accept_query(route.query_keys);
    may_have_written = std::string_view(route.method) != "GET";
    return route.handler(call);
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

template <http::Response (*handler)(Call&)>
http::Response for_tokens_alone(Call& call) {
  call.refuse_session();
  return handler(call);
}

using namespace handlers;
using enum Role;
using enum Credential;

std::vector<Route> client_routes() {
  return {
      {"GET", "/v1/whoami", viewer, whoami},
      {"GET", "/v1/companies", viewer, get_companies, {"cursor", "limit"}},
      {"POST", "/v1/companies", instance_operator, create_company},
      {"POST", kCompany, instance_operator, update_company},
      {"POST", "/v1/tokens", admin, for_tokens_alone<create_token>},
      {"GET", "/v1/tokens", admin, get_tokens, {"company", "cursor", "limit"}},
      {"DELETE", "/v1/tokens/:id", admin, delete_token, {"keep_tasks"}},
      {"GET",
       "/v1/audit",
       admin,
       get_audit,
       {"company", "action", "actor", "target", "since", "until", "cursor", "limit"}},

      {"POST", kCompany + "/tasks", member, submit_task},
      {"GET",
       kCompany + "/tasks",
       viewer,
       get_tasks,
       {"state", "tag", "agent", "worker", "search", "cursor", "limit"}},
      {"GET", kCompany + "/tasks/:id", viewer, get_task, {"wait"}},
      {"GET", kCompany + "/tasks/:id/explain", viewer, explain_task},
      {"POST", kCompany + "/tasks/:id/cancel", member, cancel_task},
      {"POST", kCompany + "/tasks/:id/retry", member, retry_task},
      {"POST", kCompany + "/tasks/:id/reply", member, reply_to_task},
      {"GET",
       kCompany + "/tasks/:id/log",
       viewer,
       get_log,
       {"attempt", "offset", "tail", "max_bytes", "wait"}},

      {"POST", kCompany + "/secrets", admin, set_secret},
      {"GET", kCompany + "/secrets", member, get_secrets, {"cursor", "limit"}},
      {"DELETE", kCompany + "/secrets/:name", admin, remove_secret},
      {"POST", kCompany + "/agents", admin, create_agent},
      {"GET", kCompany + "/agents", viewer, get_agents, {"cursor", "limit"}},
      {"GET", kCompany + "/agents/:name", viewer, get_agent},
      {"POST", kCompany + "/agents/:name", admin, update_agent},
      {"DELETE", kCompany + "/agents/:name", admin, remove_agent},
      {"POST", kCompany + "/agents/:name/publish", admin, publish_agent},
      {"POST", kCompany + "/agents/:name/unpublish", admin, unpublish_agent},
      {"GET", "/v1/usage", viewer, get_usage, {"company", "since", "by", "cursor", "limit"}},
      {"GET", "/v1/prices", viewer, get_prices, {"cursor", "limit"}},
      {"POST", "/v1/prices", instance_operator, set_price},
      {"DELETE", "/v1/prices", instance_operator, remove_price, {"model"}},

      {"GET", "/v1/limits", viewer, get_limits},
      {"POST", kCompany + "/uploads/:sha256", member, upload_part, {"size", "offset"}},
      {"GET", kCompany + "/tasks/:id/patch", viewer, get_patch, {"attempt", "offset"}},
      {"GET", kCompany + "/tasks/:id/artifacts", viewer, get_artifacts, {"attempt", "offset"}},

      {"GET", kCompany + "/egress/rules", viewer, get_rules, {"cursor", "limit"}},
      {"POST", kCompany + "/egress/rules", admin, add_rules},
      {"DELETE", kCompany + "/egress/rules", admin, remove_rule, {"rule"}},
      {"GET", kCompany + "/egress/events", viewer, get_denial_events, {"task", "name", "cursor", "limit"}},
      {"GET", kCompany + "/egress/denials", viewer, get_denied_names, {"task", "since", "cursor", "limit"}},
      {"GET", kCompany + "/egress/check", viewer, check_host, {"host"}},
  };
}

std::vector<Route> history_routes() {
  const std::string artifacts = kCompany + "/tasks/:id/artifacts/files";
  return {
      {"GET", kCompany + "/activity", viewer, get_activity, {"period", "step", "until"}},
      {"GET",
       kCompany + "/egress/timeline",
       viewer,
       get_denial_timeline,
       {"period", "step", "until", "name", "task"}},
      {"GET", "/v1/egress/presets", viewer, get_egress_presets, {"cursor", "limit"}},
      {"GET", artifacts, viewer, get_artifact_files, {"attempt", "cursor", "limit"}},
      {"GET", artifacts + "/:index", viewer, get_artifact_file, {"attempt"}},
  };
}

std::vector<Route> fleet_routes() {
  return {
      {"POST", "/v1/invitations", admin, invite},
      {"GET", "/v1/invitations", admin, get_invitations, {"company", "cursor", "limit"}},
      {"DELETE", "/v1/invitations/:id", admin, withdraw_invitation},
      {"GET", kCompany + "/protected-tags", viewer, get_protected_tags, {"cursor", "limit"}},
      {"DELETE", kCompany + "/protected-tags/:name", admin, remove_protected_tag},
      {"GET", "/v1/authorities", viewer, get_authorities},
      {"GET", "/v1/workers", viewer, get_workers, {"company", "cursor", "limit"}},
      {"GET", "/v1/workers/:worker", viewer, get_worker},
      {"DELETE", "/v1/workers/:worker", admin, remove_worker, {"force"}},
      {"POST", "/v1/workers/:worker/tags", admin, tag_worker},
      {"POST", "/v1/workers/:worker/drain", admin, drain_worker},
      {"POST", "/v1/workers/:worker/resume", admin, resume_worker},
      {"POST", "/v1/workers/:worker/revoke", admin, revoke_worker},
      {"POST", protocol::Join::kPath, invitation, join},
      {"POST", protocol::Renew::kPath, renewable_certificate, renew},
  };
}

std::vector<Route> a2a_routes() {
  return {
      {"POST", "/a2a/trimus/uploads/:sha256", a2a_caller, caller_upload_part, {"size", "offset"}},
      {"GET", "/a2a/trimus/turns/:turn/log", a2a_caller, get_turn_log, {"offset", "wait"}},
      {"GET", "/a2a/trimus/turns/:turn/patch", a2a_caller, get_turn_patch, {"offset"}},
      {"GET", "/a2a/trimus/turns/:turn/artifacts", a2a_caller, get_turn_artifacts, {"offset"}},

      {"GET", a2a::kCardPath, none, a2a_card, {}, RouteStyle::a2a},
      {"GET", "/.well-known/agent.json", none, a2a_old_card, {}, RouteStyle::a2a},
      a2a_route("POST", "", a2a_json_rpc),
      a2a_route("POST", "/", a2a_json_rpc),
      a2a_route("POST", "/message:send", a2a_send),
      a2a_route("POST", "/message:stream", a2a_send_streaming),
      a2a_route("POST", "/tasks/:id:cancel", a2a_cancel),
      a2a_route("POST", "/tasks/:id:subscribe", a2a_subscribe),
      a2a_route("GET", "/tasks/:id:subscribe", a2a_subscribe),
      a2a_route("GET", "/tasks/:id", a2a_get),
      a2a_route("GET", "/tasks", a2a_list),
      a2a_route("GET", "/extendedAgentCard", a2a_extended_card),
      a2a_route("POST", "/tasks/:id/pushNotificationConfigs", a2a_push_config),
      a2a_route("GET", "/tasks/:id/pushNotificationConfigs", a2a_push_config),
      a2a_route("GET", "/tasks/:id/pushNotificationConfigs/:config", a2a_push_config),
      a2a_route("DELETE", "/tasks/:id/pushNotificationConfigs/:config", a2a_push_config),
  };
}

std::vector<Route> peer_routes() {
  return {
      {"POST", kCompany + "/peer-invitations", admin, invite_peer},
      {"POST", kCompany + "/peers", admin, add_peer},
      {"GET", kCompany + "/peers", viewer, get_peers, {"cursor", "limit"}},
      {"GET", kCompany + "/peers/:name", viewer, get_peer},
      {"POST", kCompany + "/peers/:name/tags", admin, tag_peer},
      {"POST", kCompany + "/peers/:name/revoke", admin, revoke_peer},
      {"DELETE", kCompany + "/peers/:name", admin, remove_peer},
      {"POST", kPeerJoinPath, invitation, join_as_peer},
      {"POST", kPeerSkillsPath, worker_certificate, exchange_skills},
      {"POST", kPeerLeavePath, renewable_certificate, leave_as_peer},
  };
}

std::vector<Route> worker_routes() {
  return {
      {"POST", protocol::Hello::kPath, worker_certificate, hello},
      {"POST", protocol::Claim::kPath, worker_certificate, claim},
      {"POST", protocol::Confirm::kPath, worker_certificate, confirm},
      {"POST", protocol::Report::kPath, worker_certificate, report},
      {"POST", protocol::Heartbeat::kPath, worker_certificate, heartbeat},
      {"GET", protocol::kWorkspacePath, worker_certificate, get_workspace, {"company", "run", "offset"}},
      {"POST",
       protocol::kFilePath,
       worker_certificate,
       run_file_part,
       {"company", "run", "kind", "sha256", "size", "offset"}},
  };
}

}  // namespace

const std::vector<Route>& routes() {
  static const std::vector<Route> table = [] {
    std::vector<Route> all;
    for (const auto& group : {client_routes(), fleet_routes(), a2a_routes(), peer_routes(), worker_routes(),
                              history_routes(), monitoring_routes(), console_routes()})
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
}

}  // namespace trimus::coordinator
