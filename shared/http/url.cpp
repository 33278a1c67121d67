#include "shared/http/url.h"

#include <httplib.h>

#include <algorithm>

#include "shared/base/invalid_input.h"
#include "shared/net/url_parts.h"
#include "shared/text/strings.h"

namespace trimus::http {
namespace {

std::string scheme_of(const Url& url) { return url.uses_tls ? "https://" : "http://"; }

}  // namespace

Url Url::parse(std::string_view text) {
  const UrlParts parts = UrlParts::parse(text);
  if (!parts.is_web()) throw InvalidInput("the URL must start with https:// or http://");
  if (parts.login) throw InvalidInput("the URL holds a user or password; keep credentials in a secret");
  Url url{.endpoint = parts.endpoint(), .uses_tls = parts.scheme == "https"};
  if (url.endpoint.port == 0) throw InvalidInput("the URL's port must be from 1 to 65535");
  for (const char c : (parts.path.empty() ? "/" : parts.path) + parts.query)
    url.target += static_cast<unsigned char>(c) < 0x80 ? std::string(1, c) : percent_encode({&c, 1});
  return url;
}

Url Url::parse_coordinator(std::string_view text) {
  const UrlParts url = UrlParts::parse(text);
  if (!url.scheme.empty() && url.scheme != "https")
    throw InvalidInput("the URL must start with https://, since a coordinator speaks only TLS");
  if (url.login || !url.ends_at_host())
    throw InvalidInput("the URL has more than a host and port; write https://HOST:PORT");
  return {url.endpoint()};
}

std::string Url::authority() const {
  std::string text = endpoint.str();
  if (endpoint.port == (uses_tls ? 443 : 80)) text.resize(text.rfind(':'));
  return text;
}

std::string Url::origin() const { return scheme_of(*this) + authority(); }
std::string Url::str() const {
  return target.empty() ? scheme_of(*this) + endpoint.str() : origin() + target;
}

Urls Urls::parse(std::string_view text) {
  Urls urls;
  for (const std::string& word : split_list(text)) {
    Url url = Url::parse_coordinator(word);
    if (std::ranges::count(urls.all, url.str(), &Url::str) == 0) urls.all.push_back(std::move(url));
  }
  if (urls.all.empty()) throw InvalidInput("no URL is given; write https://HOST:PORT");
  return urls;
}

std::string Urls::str() const {
  std::string text;
  for (const Url& url : all) text += (text.empty() ? "" : ",") + url.str();
  return text;
}

std::string percent_encode(std::string_view text) { return httplib::encode_uri_component(std::string(text)); }
std::string percent_decode(std::string_view text) { return httplib::decode_uri_component(std::string(text)); }

std::string with_query(std::string_view path, const Query& query) {
  std::string target(path);
  char separator = '?';
  for (const auto& [name, value] : query) {
    target += std::exchange(separator, '&');
    target.append(percent_encode(name)).append("=").append(percent_encode(value));
  }
  return target;
}

}  // namespace trimus::http
