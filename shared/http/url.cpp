#include "shared/http/url.h"

#include <httplib.h>

#include <algorithm>

#include "shared/base/invalid_input.h"
#include "shared/net/url_parts.h"
#include "shared/text/strings.h"

namespace trimus::http {

Url Url::parse(std::string_view text) {
  const UrlParts url = UrlParts::parse(text);
  if (!url.scheme.empty() && url.scheme != "https")
    throw InvalidInput("the URL must start with https://, since a coordinator speaks only TLS");
  if (url.login || !url.ends_at_host())
    throw InvalidInput("the URL has more than a host and port; write https://HOST:PORT");
  return {url.endpoint()};
}

Urls Urls::parse(std::string_view text) {
  Urls urls;
  for (const std::string& word : split_list(text)) {
    Url url = Url::parse(word);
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
