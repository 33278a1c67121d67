#include "shared/model/endpoint_spec.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/model/secrets.h"
#include "shared/net/url_parts.h"
#include "shared/text/strings.h"

namespace trimus {
namespace {

constexpr std::size_t kMaxUrlBytes = 8192;
constexpr std::size_t kMaxHeaders = 64;
constexpr std::size_t kMaxHeaderBytes = 8192;

// No complaint repeats the URL, whose query may hold a key.
std::string parse_url(std::string_view text) {
  text = trim(text);
  if (text.size() > kMaxUrlBytes) throw InvalidInput("longer than the limit of 8 KiB");
  const UrlParts url = UrlParts::parse(text);
  if (!url.is_web()) throw InvalidInput("write a whole URL, as in https://example.com/run");
  if (std::ranges::any_of(text, [](unsigned char c) { return c > '~' || c == '#'; }))
    throw InvalidInput("percent-encode # and all that is not ASCII");
  if (url.login)
    throw InvalidInput("a credential does not belong in the URL; keep it in a secret, named by auth_header");
  url.endpoint();
  return url.str();
}

std::string parse_method(std::string_view text) {
  const std::vector<std::string> methods{"POST", "PUT", "PATCH", "GET"};
  std::string method = to_upper(trim(text));
  if (std::ranges::count(methods, method) == 0)
    throw InvalidInput("unknown method " + quote(text) + "; " + suggest(method, methods));
  return method;
}

bool parse_payload(std::string_view text) {
  const std::string payload = to_lower(trim(text));
  if (payload != "task" && payload != "prompt")
    throw InvalidInput("unknown payload " + quote(text) + "; " + suggest(payload, {"task", "prompt"}));
  return payload == "prompt";
}

void check_header_name(const std::string& name, const Field& value) {
  constexpr std::array kOurs{
      "host",    "content-length", "transfer-encoding", "connection",     "te", "trailer",
      "upgrade", "expect",         "accept-encoding",   "idempotency-key"};
  if (name.empty() || name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != name.npos)
    value.fail("not a header's name; use letters, digits and -");
  if (std::ranges::count(kOurs, name) > 0) value.fail("Trimus sets this header itself; leave it out");
  if (name == "authorization")
    value.fail("headers are stored in the clear; keep this value in a secret, named by auth_header");
}

std::map<std::string, std::string> read_headers(const Field& object) {
  std::map<std::string, std::string> headers;
  for (const auto& [written, field] : object.entries()) {
    const std::string name = to_lower(trim(written));
    check_header_name(name, field);
    const std::string value(trim(field.scalar_text()));
    if (value.size() > kMaxHeaderBytes) field.fail("longer than the limit of 8 KiB");
    if (std::ranges::any_of(value, [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7f; }))
      field.fail("a header's value is one line, without control characters");
    if (!headers.emplace(name, value).second) field.fail("this header is given twice; keep one");
    if (headers.size() > kMaxHeaders) object.fail("more than the limit of 64 headers");
  }
  return headers;
}

}  // namespace

EndpointSpec EndpointSpec::read(const Field& object) {
  EndpointSpec endpoint{.url = object.at("endpoint_url").parsed(parse_url),
                        .headers = read_headers(object.section("headers"))};
  if (const auto method = object.find("method")) endpoint.method = method->parsed(parse_method);
  if (const auto payload = object.find("payload"))
    endpoint.sends_bare_prompt = payload->parsed(parse_payload);
  if (const auto secret = object.find("auth_header"))
    endpoint.auth_secret = secret->parsed(parse_secret_name);
  if (const auto timeout = object.find("timeout_seconds")) {
    endpoint.timeout = timeout->duration();
    if (endpoint.timeout->count() < 1 || *endpoint.timeout > std::chrono::days(365))
      timeout->fail("must be from 1 s to 365 days");
  }
  return endpoint;
}

Json EndpointSpec::to_json() const {
  Json json = {{"endpoint_url", url}, {"method", method}};
  if (!headers.empty()) json["headers"] = headers;
  if (sends_bare_prompt) json["payload"] = "prompt";
  if (auth_secret) json["auth_header"] = *auth_secret;
  if (timeout) json["timeout_seconds"] = timeout->count();
  return json;
}

}  // namespace trimus
