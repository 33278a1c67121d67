#include "tests/coordinator/console/browser.h"

#include <httplib.h>

#include "shared/http/url.h"
#include "shared/text/strings.h"

namespace trimus::test {

std::string Reply::outcome() const {
  if (status == 0) return "no reply";
  return status < 400 ? "ok" : json().at("error").at("code").get<std::string>();
}

Browser::Browser(const std::string& link, std::string trusted_pem)
    : origin(http::Url::parse(link).origin()), trusted_pem_(std::move(trusted_pem)) {
  if (const auto mark = link.find('#'); mark != std::string::npos) code = trim(link.substr(mark + 1));
}

Reply Browser::send(const std::string& method, const std::string& path, const Json& body,
                    const Headers& changes) const {
  Headers headers{{"Cookie", cookie.empty() ? "" : "theme=dark; " + cookie},
                  {"X-Trimus-Session-Key", key},
                  {"Origin", method == "GET" ? "" : origin},
                  {"Sec-Fetch-Site", "same-origin"}};
  for (const auto& [name, value] : changes) headers[name] = value;

  httplib::Request request;
  request.method = method;
  request.path = path;
  if (!body.is_null()) request.body = to_text(body);
  for (const auto& [name, value] : headers) {
    if (!value.empty()) request.set_header(name, value);
  }
  httplib::Client client(origin);
  client.set_read_timeout(std::chrono::minutes(1));
  if (!trusted_pem_.empty()) client.load_ca_cert_store(trusted_pem_.data(), trusted_pem_.size());
  const httplib::Result result = client.send(request);
  if (!result) return {};
  Reply reply{.status = result->status, .body = result->body};
  for (const auto& [name, value] : result->headers) reply.headers[to_lower(name)] = value;
  return reply;
}

Reply Browser::sign_in(const Headers& changes) {
  Reply reply = send("POST", "/v1/console/sessions", {{"code", code}}, changes);
  if (reply.status == 201) {
    cookie = split(reply.headers.at("set-cookie"), ';').front();
    key = reply.json().at("key").get<std::string>();
  }
  return reply;
}

}  // namespace trimus::test
