// The routes that speak A2A, and those of Trimus's extension that give a turn's log and files.
#include <algorithm>

#include "coordinator/a2a/server/bindings.h"
#include "coordinator/a2a/server/old_dialect.h"
#include "coordinator/a2a/server/skills.h"
#include "coordinator/a2a/server/turn_output.h"
#include "coordinator/api/common/parameters.h"
#include "coordinator/api/tasks/routes.h"
#include "coordinator/http/file_transfer.h"
#include "coordinator/http/task_wait.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

using a2a::Method;

bool header_lists(const Call& call, const std::string& header, const std::string& item) {
  const std::vector<std::string> items = split_list(call.request.header(header));
  return std::ranges::find(items, item) != items.end();
}

// Clients of 0.3 name no version, but nor do all of 1.0's. Each ignores the other's fields.
Json card_in_version(Json card, const std::string& version) {
  if (version == a2a::kOldVersion) return a2a::old_dialect::downgrade_card(std::move(card));
  if (version.empty()) card.merge_patch(a2a::old_dialect::downgrade_card(card));
  return card;
}

http::Response serve_card(const Call& call, const std::string& version) {
  const std::string company = call.request.query()["company"];
  const CompanyId shown =
      company.empty() ? CompanyId::initial() : Field(Json(company), "company").parsed(CompanyId::parse);
  http::Response response = http::json_response(card_in_version(public_card(call.services, shown), version));
  const std::string tag = '"' + sha256_hex(response.body).substr(0, 32) + '"';
  response.headers = {{"ETag", tag}, {"Cache-Control", "max-age=60"}, {"Vary", a2a::kVersionHeader}};
  const std::vector<std::string> matches{tag, "W/" + tag, "*"};
  if (std::ranges::any_of(matches,
                          [&](const auto& match) { return header_lists(call, "If-None-Match", match); })) {
    response.status = 304;
    response.body.clear();
  }
  return response;
}

// Ours is active whether or not it was asked for, and any other is ignored.
http::Response with_extensions(const Call& call, http::Response response) {
  for (const char* header : {"A2A-Extensions", "X-A2A-Extensions"}) {
    if (header_lists(call, header, kTrimusExtensionUri)) response.headers[header] = kTrimusExtensionUri;
  }
  return response;
}

http::Response get_card(Call& call) { return serve_card(call, a2a::requested_version(call.request)); }

http::Response get_old_card(Call& call) { return serve_card(call, a2a::kOldVersion); }

http::Response json_rpc(Call& call) { return with_extensions(call, a2a::serve_json_rpc(call)); }

template <Method method>
http::Response http_json(Call& call) {
  return with_extensions(call, a2a::serve_http_json(call, method));
}

http::Response get_turn_log(Call& call) {
  const TaskId turn = in_path(call, "turn", TaskId::parse);
  const auto look = [&services = call.services, caller = call.caller(), turn,
                     offset = call.offset()](bool must_answer) -> std::optional<http::Response> {
    const TurnLog log = read_turn_log(services, caller, turn, offset);
    if (log.chunks.empty() && !log.complete && !must_answer) return std::nullopt;
    return http::json_response(log.to_json());
  };
  return wait_for_task(call.services.event_bus.logs(), turn, call.wait_deadline(), look);
}

template <FileKind kind>
http::Response get_turn_file(Call& call) {
  const Caller& caller = call.caller();
  const StoredFile file = find_turn_file(call.services, caller, in_path(call, "turn", TaskId::parse), kind);
  http::Response response = stream_file(call.services.store, file, call.offset());
  response.stream = [&store = call.services.store, caller, next = std::move(response.stream)] {
    store.read([&](Snapshot& db) { confirm_caller(db, caller); });
    return next();
  };
  return response;
}

Route a2a_route(const char* method, const std::string& path, http::Response (*handler)(Call&)) {
  return {method, a2a::kServicePath + path, Credential::a2a_caller, handler, {}, RouteStyle::a2a};
}

}  // namespace

std::vector<Route> a2a_routes() {
  const std::string turn = std::string(kCallerTurnsPath) + ":turn";
  return {
      {"GET", turn + "/log", Credential::a2a_caller, get_turn_log, {"offset", "wait"}},
      {"GET", turn + "/patch", Credential::a2a_caller, get_turn_file<FileKind::patch>, {"offset"}},
      {"GET", turn + "/changes", Credential::a2a_caller, get_turn_file<FileKind::changes>, {"offset"}},
      {"GET", turn + "/artifacts", Credential::a2a_caller, get_turn_file<FileKind::artifacts>, {"offset"}},

      {"GET", a2a::kCardPath, Credential::none, get_card, {}, RouteStyle::a2a},
      {"GET", "/.well-known/agent.json", Credential::none, get_old_card, {}, RouteStyle::a2a},
      a2a_route("POST", "", json_rpc),
      a2a_route("POST", "/", json_rpc),
      a2a_route("POST", "/message:send", http_json<Method::send>),
      a2a_route("POST", "/message:stream", http_json<Method::send_streaming>),
      a2a_route("POST", "/tasks/:id:cancel", http_json<Method::cancel>),
      a2a_route("POST", "/tasks/:id:subscribe", http_json<Method::subscribe>),
      a2a_route("GET", "/tasks/:id:subscribe", http_json<Method::subscribe>),
      a2a_route("GET", "/tasks/:id", http_json<Method::get>),
      a2a_route("GET", "/tasks", http_json<Method::list>),
      a2a_route("GET", "/extendedAgentCard", http_json<Method::extended_card>),
      a2a_route("POST", "/tasks/:id/pushNotificationConfigs", http_json<Method::push_config>),
      a2a_route("GET", "/tasks/:id/pushNotificationConfigs", http_json<Method::push_config>),
      a2a_route("GET", "/tasks/:id/pushNotificationConfigs/:config", http_json<Method::push_config>),
      a2a_route("DELETE", "/tasks/:id/pushNotificationConfigs/:config", http_json<Method::push_config>),
  };
}

}  // namespace trimus::coordinator
