#include "shared/net/url_parts.h"

#include <uriparser/Uri.h>

#include <algorithm>
#include <memory>

#include "shared/base/invalid_input.h"
#include "shared/text/strings.h"

namespace trimus {
namespace {

// RFC 3986 forbids much that people write and servers take, such as `bücher.example`, `?a[]=1` and `100%`.
// None of it ends a part, so the library is shown a copy of the same length without it. Colons are hidden
// too, which leaves `host:port` in one piece for Endpoint.
std::string with_loose_characters_hidden(std::string url) {
  constexpr std::string_view kLoose = "\"#%:<>[]^`{|}";
  const std::size_t fragment = url.find('#');
  for (std::size_t at = url.find("//"); at < url.size(); ++at) {
    const bool is_loose = static_cast<unsigned char>(url[at]) >= 0x80 || kLoose.find(url[at]) != kLoose.npos;
    if (is_loose && at != fragment) url[at] = '_';
  }
  return url;
}

}  // namespace

UrlParts UrlParts::parse(std::string_view text) {
  text = trim(text);
  if (std::ranges::any_of(text, [](unsigned char c) { return c <= ' ' || c == 0x7F || c == '\\'; }))
    throw InvalidInput("the URL holds a space, a backslash or a control character; percent-encode it");
  const std::size_t scheme_end = text.find("://");
  const bool has_scheme = scheme_end != text.npos && text.find_first_of(":/?#") == scheme_end;
  const std::string written = (has_scheme ? "" : "//") + std::string(text);
  const std::string strict = with_loose_characters_hidden(written);

  UriUriA uri{};
  if (::uriParseSingleUriA(&uri, strict.c_str(), nullptr) != URI_SUCCESS)
    throw InvalidInput("the URL has a malformed scheme, or more than one @ before its host");
  const std::unique_ptr<UriUriA, decltype(&::uriFreeUriMembersA)> owner(&uri, ::uriFreeUriMembersA);
  const auto part = [&](const UriTextRangeA& range) {
    // An empty range may point outside the text.
    if (range.first == range.afterLast) return std::string();
    return written.substr(static_cast<std::size_t>(range.first - strict.data()),
                          static_cast<std::size_t>(range.afterLast - range.first));
  };

  UrlParts url{.scheme = to_lower(part(uri.scheme)), .authority = part(uri.hostText)};
  if (uri.userInfo.first != nullptr) url.login = part(uri.userInfo);
  for (const UriPathSegmentA* segment = uri.pathHead; segment != nullptr; segment = segment->next)
    url.path += "/" + part(segment->text);
  if (uri.query.first != nullptr) url.query = "?" + part(uri.query);
  if (uri.fragment.first != nullptr) url.fragment = "#" + part(uri.fragment);
  return url;
}

Endpoint UrlParts::endpoint() const {
  if (authority.empty()) throw InvalidInput("the URL has no host");
  try {
    return Endpoint::parse(authority, scheme == "http" ? 80 : 443);
  } catch (const InvalidInput&) {
    if ((path + query + fragment).find('@') == std::string::npos) throw;
    // What stands in the host's place may be the start of a password with a slash in it.
    throw InvalidInput("the URL has no valid host and port before its first /, ? or #");
  }
}

std::string UrlParts::str() const {
  return (scheme.empty() ? "" : scheme + "://") + (login ? *login + "@" : "") + authority + path + query +
         fragment;
}

}  // namespace trimus
