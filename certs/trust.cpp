#include "certs/trust.h"

#include <algorithm>

#include "certs/certificate.h"
#include "shared/base/invalid_input.h"
#include "shared/crypto/openssl.h"
#include "shared/http/client.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"

namespace trimus::certs {

std::string parse_fingerprint(std::string_view text) {
  std::string digits = to_lower(trim(text));
  if (digits.starts_with("sha256:")) digits.erase(0, 7);
  std::erase(digits, ':');
  if (digits.size() != 64 || digits.find_first_not_of("0123456789abcdef") != digits.npos) {
    throw InvalidInput(quote(text) +
                       " is not a fingerprint, which is sha256: and 64 hex digits; copy it whole");
  }
  return digits;
}

std::string fetch_authority(const http::Url& url, std::string_view expected_fingerprint,
                            const std::optional<http::Proxy>& proxy) {
  const std::string expected = parse_fingerprint(expected_fingerprint);
  for (std::string& certificate : http::fetch_presented_certificates(url, proxy)) {
    if (fingerprint(certificate) == expected) return std::move(certificate);
  }
  throw http::Untrusted("the server at " + url.str() +
                        " does not have the CA with fingerprint sha256:" + expected +
                        ", so nothing was sent to it; check the address, and that no proxy intercepts TLS");
}

FetchedAuthority fetch_authority(const http::Urls& urls, std::string_view expected_fingerprint,
                                 const Environment& proxy_settings) {
  for (auto url = urls.all.begin();; ++url) {
    try {
      return {*url,
              fetch_authority(*url, expected_fingerprint, http::proxy_for(url->endpoint, proxy_settings))};
    } catch (const http::Unreachable&) {
      if (std::next(url) == urls.all.end()) throw;
    }
  }
}

bool bundle_holds(std::string_view bundle_pem, std::string_view fingerprint) {
  return std::ranges::any_of(openssl::read_certificates(bundle_pem), [&](const auto& held) {
    return openssl::fingerprint(held.get()) == fingerprint;
  });
}

std::string merge_bundles(std::string_view first, std::string_view second) {
  std::string merged;
  for (const std::string_view bundle : {first, second}) {
    for (const auto& certificate : openssl::read_certificates(bundle)) {
      const std::string pem = openssl::to_pem(certificate.get());
      if (merged.find(pem) == merged.npos) merged += pem;
    }
  }
  return merged;
}

std::string generate_secret(std::string_view prefix) {
  return std::string(prefix) + to_hex(random_bytes(32));
}

std::string hash_secret(std::string_view secret) { return sha256_hex(secret); }

}  // namespace trimus::certs
