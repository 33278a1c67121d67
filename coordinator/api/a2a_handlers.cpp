#include "coordinator/api/a2a_handlers.h"

#include <algorithm>

#include "coordinator/a2a/server/bindings.h"
#include "coordinator/a2a/server/old_dialect.h"
#include "coordinator/a2a/server/task_operations.h"
#include "coordinator/a2a/wire/card_security.h"
#include "coordinator/a2a/wire/extension.h"
#include "coordinator/http/site.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"

namespace trimus::coordinator::handlers {
namespace {

using a2a::Method;

bool header_lists(const Call& call, const std::string& header, const std::string& item) {
  const std::vector<std::string> items = split_list(call.request.header(header));
  return std::ranges::find(items, item) != items.end();
}

bool takes_certificates(const Call& call) { return call.services.site->listener == Listener::private_ca; }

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
  Json card = a2a::encode(TaskOperations(call.services, shown).public_card());
  if (!takes_certificates(call)) card = a2a::without_certificate_scheme(std::move(card));

  http::Response response = http::json_response(card_in_version(std::move(card), version));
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

a2a::Exchange exchange_of(const Call& call) {
  return {std::make_shared<TaskOperations>(call.services), call.caller(),
          [&call] { return call.request.client_is_gone(); }, takes_certificates(call),
          [&call] { call.request.give_back_memory(); }};
}

// Ours is active whether or not it was asked for, and any other is ignored.
http::Response with_extensions(const Call& call, http::Response response) {
  for (const char* header : {"A2A-Extensions", "X-A2A-Extensions"}) {
    if (header_lists(call, header, kTrimusExtensionUri)) response.headers[header] = kTrimusExtensionUri;
  }
  return response;
}

http::Response serve_method(Call& call, Method method) {
  return with_extensions(call, a2a::serve_http_json(exchange_of(call), call, method));
}

}  // namespace

http::Response a2a_card(Call& call) { return serve_card(call, a2a::requested_version(call.request)); }

http::Response a2a_old_card(Call& call) { return serve_card(call, a2a::kOldVersion); }

http::Response a2a_json_rpc(Call& call) {
  return with_extensions(call, a2a::serve_json_rpc(exchange_of(call), call));
}

http::Response a2a_send(Call& call) { return serve_method(call, Method::send); }
http::Response a2a_send_streaming(Call& call) { return serve_method(call, Method::send_streaming); }
http::Response a2a_get(Call& call) { return serve_method(call, Method::get); }
http::Response a2a_list(Call& call) { return serve_method(call, Method::list); }
http::Response a2a_cancel(Call& call) { return serve_method(call, Method::cancel); }
http::Response a2a_subscribe(Call& call) { return serve_method(call, Method::subscribe); }
http::Response a2a_extended_card(Call& call) { return serve_method(call, Method::extended_card); }
http::Response a2a_push_config(Call& call) { return serve_method(call, Method::push_config); }

}  // namespace trimus::coordinator::handlers
