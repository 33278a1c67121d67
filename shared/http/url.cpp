#include "shared/http/url.h"

#include <httplib.h>

#include <algorithm>

#include "shared/base/invalid_input.h"
#include "shared/text/strings.h"

namespace trimus::http {

Url Url::parse(std::string_view text) {
  std::string_view rest = trim(text);
  if (const auto scheme_end = rest.find("://"); scheme_end != rest.npos) {
    if (to_lower(rest.substr(0, scheme_end)) != "https") {
      throw InvalidInput(quote(text) + " must start with https://, since a coordinator speaks only TLS");
    }
    rest.remove_prefix(scheme_end + 3);
  }
  if (rest.ends_with('/')) rest.remove_suffix(1);
  if (rest.find_first_of("/?#@") != rest.npos) {
    throw InvalidInput(quote(text) + " has more than a host and port; write https://HOST:PORT");
  }
  return {Endpoint::parse(rest, 443)};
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
