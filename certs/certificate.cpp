#include "certs/certificate.h"

#include <openssl/err.h>

#include <array>

#include "shared/base/invalid_input.h"
#include "shared/crypto/openssl.h"

namespace trimus::certs {

using openssl::own;
using openssl::require;

std::string generate_key() {
  return openssl::to_pem(own(::EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), "generate a key").get());
}

std::string make_request(std::string_view key_pem) {
  const auto key = openssl::read_key(key_pem);
  const auto request = own(::X509_REQ_new(), "make a certificate request");
  require(::X509_REQ_set_pubkey(request.get(), key.get()), "make a certificate request");
  require(::X509_REQ_sign(request.get(), key.get(), ::EVP_sha256()), "sign a certificate request");
  return openssl::to_pem(request.get());
}

std::string request_key_fingerprint(std::string_view request_pem) {
  const auto request = openssl::read_request(request_pem);
  EVP_PKEY* key = ::X509_REQ_get0_pubkey(request.get());
  std::array<char, 32> curve{};
  const bool sound =
      key != nullptr && ::EVP_PKEY_get_group_name(key, curve.data(), curve.size(), nullptr) == 1 &&
      std::string_view(curve.data()) == SN_X9_62_prime256v1 && ::X509_REQ_verify(request.get(), key) == 1;
  ::ERR_clear_error();
  if (!sound) throw InvalidInput("the certificate request must be signed by the P-256 key that it holds");
  return openssl::fingerprint(::X509_REQ_get_X509_PUBKEY(request.get()));
}

std::string fingerprint(std::string_view certificate_pem) {
  return openssl::fingerprint(openssl::read_certificates(certificate_pem).front().get());
}

Timestamp expiry(std::string_view certificate_pem) {
  return openssl::expiry(openssl::read_certificates(certificate_pem).front().get());
}

bool was_issued_before(std::string_view first_pem, std::string_view second_pem) {
  const auto first = openssl::read_certificates(first_pem);
  const auto second = openssl::read_certificates(second_pem);
  return ::ASN1_TIME_compare(::X509_get0_notBefore(first.front().get()),
                             ::X509_get0_notBefore(second.front().get())) == -1;
}

}  // namespace trimus::certs
