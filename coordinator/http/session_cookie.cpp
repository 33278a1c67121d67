#include "coordinator/http/session_cookie.h"

#include <fmt/core.h>

#include "certs/trust.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

// Browsers accept a name that starts so only over TLS, and never from a neighbouring domain.
constexpr std::string_view kSecurePrefix = "__Host-";

// It holds the port, so that two coordinators on one host do not sign each other out.
std::string cookie_name(const http::Request& request, bool is_secure) {
  return fmt::format("{}trimus_session_{}", is_secure ? kSecurePrefix : "",
                     Endpoint::parse(request.header("Host"), 0).port);
}

std::optional<std::string> find_cookie(const http::Request& request, bool is_secure) {
  const std::string start = cookie_name(request, is_secure) + "=";
  for (const std::string& piece : split(request.header("Cookie"), ';')) {
    if (const std::string_view cookie = trim(piece); cookie.starts_with(start))
      return std::string(cookie.substr(start.size()));
  }
  return std::nullopt;
}

}  // namespace

SessionSecret SessionSecret::generate() {
  return {certs::generate_secret("trimus_cookie_"), certs::generate_secret("trimus_key_")};
}

std::optional<SessionSecret> SessionSecret::presented_by(const http::Request& request) {
  std::string key = request.header(kSessionKeyHeader);
  if (key.empty()) return std::nullopt;
  std::optional<std::string> cookie = find_cookie(request, true);
  if (!cookie) cookie = find_cookie(request, false);
  if (!cookie) return std::nullopt;
  return SessionSecret{*std::move(cookie), std::move(key)};
}

std::string set_cookie(const http::Request& request, const std::string& value,
                       std::chrono::seconds lifetime) {
  const bool is_secure = to_lower(request.header("Origin")).starts_with("https://");
  return fmt::format("{}={}; Path=/; Max-Age={}; HttpOnly; SameSite=Strict{}",
                     cookie_name(request, is_secure), value, lifetime.count(), is_secure ? "; Secure" : "");
}

}  // namespace trimus::coordinator
