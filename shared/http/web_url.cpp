#include "shared/http/web_url.h"

#include <fmt/core.h>

#include <algorithm>

#include "shared/base/invalid_input.h"
#include "shared/text/strings.h"

namespace trimus::http {
namespace {

std::uint16_t default_port(bool uses_tls) { return uses_tls ? 443 : 80; }

std::string encode_target(std::string_view text) {
  std::string target = text.starts_with('/') ? "" : "/";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    target += byte < 0x80 ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return target;
}

}  // namespace

WebUrl WebUrl::parse(std::string_view text) {
  text = trim(text);
  if (std::ranges::any_of(text, [](unsigned char c) { return c <= ' ' || c == 0x7F || c == '\\'; }))
    throw InvalidInput("the URL holds a space, a backslash or a control character; percent-encode it");
  const std::size_t scheme_end = text.find("://");
  const std::string scheme = scheme_end == text.npos ? "" : to_lower(text.substr(0, scheme_end));
  if (scheme != "https" && scheme != "http")
    throw InvalidInput("the URL must start with https:// or http://");
  text = text.substr(0, text.find('#')).substr(scheme_end + 3);

  const std::string_view authority = text.substr(0, text.find_first_of("/?"));
  if (authority.empty()) throw InvalidInput("the URL has no host; write https://HOST/PATH");
  if (authority.find('@') != authority.npos)
    throw InvalidInput("the URL holds a user or password; keep credentials in a secret");
  WebUrl url{.uses_tls = scheme == "https", .target = encode_target(text.substr(authority.size()))};
  url.endpoint = Endpoint::parse(authority, default_port(url.uses_tls));
  if (url.endpoint.port == 0) throw InvalidInput("the URL's port must be from 1 to 65535");
  return url;
}

std::string WebUrl::authority() const {
  std::string text = endpoint.str();
  if (endpoint.port == default_port(uses_tls)) text.resize(text.rfind(':'));
  return text;
}

}  // namespace trimus::http
