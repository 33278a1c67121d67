#pragma once

#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "shared/time/clock.h"

// Ownership, errors and PEM for OpenSSL's C interface.
namespace trimus::openssl {

struct Free {
  void operator()(BIO* object) const { ::BIO_free(object); }
  void operator()(EVP_PKEY* object) const { ::EVP_PKEY_free(object); }
  void operator()(GENERAL_NAMES* object) const { ::GENERAL_NAMES_free(object); }
  void operator()(SSL* object) const { ::SSL_free(object); }
  void operator()(SSL_CTX* object) const { ::SSL_CTX_free(object); }
  void operator()(X509* object) const { ::X509_free(object); }
  void operator()(X509_EXTENSION* object) const { ::X509_EXTENSION_free(object); }
  void operator()(X509_REQ* object) const { ::X509_REQ_free(object); }
};
template <class Object>
using Owned = std::unique_ptr<Object, Free>;

// Throws std::runtime_error with OpenSSL's own reason, unless `result` is positive.
void require(long result, std::string_view action);

template <class Object>
Owned<Object> own(Object* object, std::string_view action) {
  require(object != nullptr, action);
  return Owned<Object>(object);
}

// These throw InvalidInput unless the text holds at least one such object.
std::vector<Owned<X509>> read_certificates(std::string_view pem);
Owned<EVP_PKEY> read_key(std::string_view pem);
Owned<X509_REQ> read_request(std::string_view pem);

std::string to_pem(const X509* certificate);
std::string to_pem(const EVP_PKEY* key);
std::string to_pem(const X509_REQ* request);

// SHA-256, in hex.
std::string fingerprint(const X509* certificate);
std::string fingerprint(const X509_PUBKEY* key);

Timestamp expiry(const X509* certificate);
// The first URI among its alternative names, or an empty string.
std::string subject_uri(const X509* certificate);

// Verifies the server, and speaks TLS 1.2 or newer. It trusts no authority yet.
Owned<SSL_CTX> client_context();
// Whether a verification failed because the certificate is for another host.
bool is_name_mismatch(long verify_result);

void add_authorities(SSL_CTX* context, std::string_view pem);
// TLS 1.3 alone, trusting only the authorities in `trusted_pem`.
void restrict_trust(SSL_CTX* context, std::string_view trusted_pem);
void use_identity(SSL_CTX* context, std::string_view chain_pem, std::string_view key_pem);

}  // namespace trimus::openssl
