#pragma once

#include <string>
#include <string_view>

#include "shared/http/proxy.h"
#include "shared/http/url.h"

// How a new host or person comes to trust a coordinator: by its authority's fingerprint, told out of band.
namespace trimus::certs {

// Gives 64 lowercase hex digits. Accepts a `sha256:` prefix, colons and capitals. Throws InvalidInput.
std::string parse_fingerprint(std::string_view text);

// The certificate with that fingerprint, from the chain that the server presents. It sends no request. The
// server has proved nothing yet: a Client that trusts only the result makes it do so. Throws http::Untrusted.
std::string fetch_authority(const http::Url& url, std::string_view expected_fingerprint,
                            const std::optional<http::Proxy>& proxy = {});
// The same from the first of `urls` that has it.
struct FetchedAuthority {
  http::Url url;
  std::string pem;
};
FetchedAuthority fetch_authority(const http::Urls& urls, std::string_view expected_fingerprint,
                                 const Environment& proxy_settings);

// A bundle is the PEM of one or more authorities, any of which is trusted. These throw InvalidInput for
// text that holds none.
bool bundle_holds(std::string_view bundle_pem, std::string_view fingerprint);
// The certificates of `first`, then those of `second` that it lacks.
std::string merge_bundles(std::string_view first, std::string_view second);

// A bearer token or join secret: the prefix, which tells scanners and people what leaked, and 256 random
// bits.
std::string generate_secret(std::string_view prefix);
// What the store keeps in its place. The secret is random, so a fast hash is enough.
std::string hash_secret(std::string_view secret);

}  // namespace trimus::certs
