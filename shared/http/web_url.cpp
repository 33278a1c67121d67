#include "shared/http/web_url.h"

#include <fmt/core.h>

#include "shared/base/invalid_input.h"
#include "shared/net/url_parts.h"

namespace trimus::http {
namespace {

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
  const UrlParts parts = UrlParts::parse(text);
  if (!parts.is_web()) throw InvalidInput("the URL must start with https:// or http://");
  if (parts.login) throw InvalidInput("the URL holds a user or password; keep credentials in a secret");
  WebUrl url{.uses_tls = parts.scheme == "https",
             .endpoint = parts.endpoint(),
             .target = encode_target(parts.path + parts.query)};
  if (url.endpoint.port == 0) throw InvalidInput("the URL's port must be from 1 to 65535");
  return url;
}

std::string WebUrl::authority() const {
  std::string text = endpoint.str();
  if (endpoint.port == (uses_tls ? 443 : 80)) text.resize(text.rfind(':'));
  return text;
}

}  // namespace trimus::http
