#pragma once

#include <string>
#include <string_view>

#include "shared/time/clock.h"

namespace trimus::certs {

std::string generate_key();

// Proves possession of the key without giving it away.
std::string make_request(std::string_view key_pem);
// The SHA-256, in hex, of the request's public key. Throws InvalidInput unless the request is well signed
// with a P-256 key.
std::string request_key_fingerprint(std::string_view request_pem);

// The SHA-256, in hex, of the first certificate.
std::string fingerprint(std::string_view certificate_pem);
Timestamp expiry(std::string_view certificate_pem);
// To the second, whatever their lifetimes are.
bool was_issued_before(std::string_view first_pem, std::string_view second_pem);

}  // namespace trimus::certs
