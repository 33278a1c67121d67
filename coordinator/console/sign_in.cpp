// A token makes a link, and a browser trades the link's code for a session.
#include <nlohmann/json.hpp>

#include "certs/trust.h"
#include "coordinator/console/routes.h"
#include "coordinator/http/audit.h"
#include "coordinator/http/session_cookie.h"
#include "coordinator/http/site.h"
#include "coordinator/model/machine.h"
#include "coordinator/model/refusals.h"
#include "coordinator/store/sessions.h"
#include "shared/http/loopback.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

constexpr std::chrono::minutes kLinkLifetime{10};

struct Way {
  const char* via;
  std::string origin;
};

// The first by which the caller's browser meets no certificate warning, if there is one.
Way choose_way(const Call& call, const std::optional<Field>& machine) {
  const Site& site = *call.services.site;
  const bool is_here =
      machine ? machine->text() == machine_fingerprint() : http::is_loopback(call.request.remote_address());
  if (site.public_origin) return {"public", *site.public_origin};
  if (site.loopback_origin && is_here) return {"loopback", *site.loopback_origin};
  return {"private", call.services.advertised_url.str()};
}

Pass valid_link(Snapshot& db, const std::string& code) {
  if (std::optional<Pass> link = find_pass(db, PassKind::link, code, wall_now())) return *std::move(link);
  throw unauthenticated("this link has been used or has expired; run `trimus console` for a new one");
}

Timestamp session_end(const Call& call) {
  if (const auto& end = call.session_end()) return *end;
  throw not_found("this request has a token, and no session");
}

void record(Transaction& db, const Call& call, const char* action, std::string detail = {}) {
  const Token& token = call.token();
  Change change{.action = action, .target = token.id.str(), .detail = std::move(detail)};
  if (token.company) change.companies.insert(*token.company);
  audit(db, call, change);
}

http::Response create_link(Call& call) {
  call.refuse_session();
  const Field body = call.body();
  body.allow_only({"machine"});
  const Way way = choose_way(call, body.find("machine"));
  const std::string code = certs::generate_secret("");
  const Timestamp end = call.services.store.write([&](Transaction& db) {
    return insert_pass(db, PassKind::link, code, call.token(), wall_now(), kLinkLifetime);
  });
  // Browsers send no fragment, so the code reaches no log, and what fetches a preview does not use it up.
  return http::json_response({{"url", way.origin + "/sign-in#" + code},
                              {"code", code},
                              {"expires_at", format_timestamp(end)},
                              {"via", way.via}},
                             201);
}

http::Response sign_in(Call& call) {
  const Site& site = *call.services.site;
  check_same_origin(site, call.request, true);
  const Field body = call.body();
  body.allow_only({"code"});
  const std::string code(trim(body.at("code").text()));
  // Read first, so that strangers' guesses do not occupy the store's one writer.
  call.accept_token(call.services.store.read([&](Snapshot& db) { return valid_link(db, code).token; }));

  const SessionSecret secret = SessionSecret::generate();
  const std::optional<SessionSecret> replaced = SessionSecret::presented_by(call.request);
  const Timestamp now = wall_now();
  const Timestamp end = call.services.store.write([&](Transaction& db) {
    const Pass link = valid_link(db, code);
    delete_pass(db, PassKind::link, code);
    if (replaced) delete_pass(db, PassKind::session, replaced->whole());
    const Timestamp until =
        insert_pass(db, PassKind::session, secret.whole(), link.token, now, site.session_lifetime);
    record(db, call, "console.sign_in", "until " + format_timestamp(until));
    return until;
  });
  http::Response response =
      http::json_response({{"key", secret.key}, {"expires_at", format_timestamp(end)}}, 201);
  response.headers["Set-Cookie"] =
      set_cookie(call.request, secret.cookie, std::chrono::ceil<std::chrono::seconds>(end - now));
  return response;
}

http::Response get_session(Call& call) {
  return http::json_response({{"expires_at", format_timestamp(session_end(call))}});
}

http::Response sign_out(Call& call) {
  session_end(call);
  const std::optional<SessionSecret> secret = SessionSecret::presented_by(call.request);
  call.services.store.write([&](Transaction& db) {
    if (secret && delete_pass(db, PassKind::session, secret->whole())) record(db, call, "console.sign_out");
  });
  http::Response response = http::json_response(Json::object());
  response.headers["Set-Cookie"] = set_cookie(call.request, "", {});
  return response;
}

}  // namespace

std::vector<Route> sign_in_routes() {
  return {
      {"POST", "/v1/console/links", Role::viewer, create_link},
      {"POST", "/v1/console/sessions", Credential::none, sign_in},  // The link's code is in the body.
      {"GET", "/v1/console/session", Role::viewer, get_session},
      {"DELETE", "/v1/console/session", Role::viewer, sign_out},
  };
}

}  // namespace trimus::coordinator
