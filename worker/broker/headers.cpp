#include "worker/broker/headers.h"

#include <algorithm>

#include "shared/http/error.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "worker/broker/key_scrubber.h"
#include "worker/broker/patterns.h"

namespace trimus::worker {
namespace {

bool is_for_one_hop(std::string_view name) {
  return is_one_of(name, {"connection", "keep-alive", "proxy-*", "te", "trailer", "transfer-encoding",
                          "upgrade", "content-length", "content-encoding"});
}

// With these, a run could choose whom the provider takes it for, or what a gateway takes it to ask.
bool is_not_for_the_run_to_say(std::string_view name) {
  return is_one_of(
      name, {"authorization", "x-api-key", "api-key", "cookie", "openai-organization", "openai-project",
             "host", "forwarded", "x-forwarded-*", "x-original-*", "x-rewrite-url", "x-http-method*",
             "x-method-override", "expect", "range", "accept-encoding", "content-type"});
}

// The library percent-decodes values after it has checked them, so one may hold a line break.
bool has_control_characters(std::string_view value) {
  return std::ranges::any_of(value, [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7f; });
}

}  // namespace

std::string header_value(const HeaderList& headers, std::string_view name) {
  const auto found = std::ranges::find(headers, name, &HeaderList::value_type::first);
  return found == headers.end() ? "" : found->second;
}

bool carries_key(const HeaderList& from_run, const std::string& placeholder) {
  // Digests are compared, so that the time taken says nothing about the key.
  const auto matches = [&](std::string_view key) { return sha256_hex(trim(key)) == sha256_hex(placeholder); };
  const std::string authorization = header_value(from_run, "authorization");
  return matches(header_value(from_run, "x-api-key")) ||
         (to_lower(authorization).starts_with("bearer ") && matches(authorization.substr(7)));
}

HeaderList headers_for_provider(const HeaderList& from_run, const ProviderApi& api,
                                const Credential& credential, const HeaderList& extra) {
  // A compressed reply could be neither metered nor searched for the key.
  HeaderList headers{{"content-type", "application/json"}, {"accept-encoding", "identity"}};
  for (const auto& [name, value] : from_run) {
    if (name == "upgrade") throw http::Error(400, "invalid_request", "the connection cannot be upgraded");
    if (name == "content-encoding")
      throw http::Error(415, "invalid_request", "the body must not be compressed");
    if (has_control_characters(value))
      throw http::Error(400, "invalid_request", "a header holds a control character");
    if (!is_for_one_hop(name) && !is_not_for_the_run_to_say(name)) headers.emplace_back(name, value);
  }
  for (const auto& [name, value] : extra) {
    // This one is a list, and the CLI's request depends on what the CLI has put in it.
    const std::string listed = name == "anthropic-beta" ? header_value(headers, name) : "";
    set_header(headers, name, listed.empty() ? value : join({listed, value}, ","));
  }
  api.add_credential(credential, headers);
  return headers;
}

HeaderList headers_for_run(const HeaderList& from_provider, const std::vector<std::string>& keys) {
  std::vector<std::string> in_lower_case(keys.size());
  std::ranges::transform(keys, in_lower_case.begin(), to_lower);
  HeaderList headers;
  for (const auto& [name, value] : from_provider) {
    if (is_for_one_hop(name) || is_one_of(name, {"set-cookie", "location", "alt-svc"})) continue;
    if (has_control_characters(value) || without_keys(name, in_lower_case) != name) continue;
    headers.emplace_back(name, without_keys(value, keys));
  }
  return headers;
}

void set_header(HeaderList& headers, const std::string& name, std::string value) {
  std::erase_if(headers, [&](const auto& header) { return header.first == name; });
  headers.emplace_back(name, std::move(value));
}

}  // namespace trimus::worker
