#include "certs/server_identity.h"

#include <openssl/err.h>

#include "shared/base/invalid_input.h"
#include "shared/crypto/openssl.h"

namespace trimus::certs {

void check_server_identity(const http::TlsIdentity& identity, const std::string& host) {
  // OpenSSL would ask for the passphrase on the terminal.
  if (identity.key_pem.find("ENCRYPTED") != std::string::npos)
    throw InvalidInput("the key has a passphrase; remove it with `openssl pkey`");
  const auto chain = openssl::read_certificates(identity.certificate_pem);
  X509* leaf = chain.front().get();
  const bool is_pair = ::X509_check_private_key(leaf, openssl::read_key(identity.key_pem).get()) == 1;
  const bool names_host = ::X509_check_ip_asc(leaf, host.c_str(), 0) == 1 ||
                          ::X509_check_host(leaf, host.data(), host.size(), 0, nullptr) == 1;
  ::ERR_clear_error();
  if (!is_pair)
    throw InvalidInput("the key is not that of the first certificate; put the server's own first");
  if (!names_host) throw InvalidInput("the certificate does not name " + host);
  try {
    const auto context = openssl::own(::SSL_CTX_new(::TLS_server_method()), "set up TLS");
    openssl::use_identity(context.get(), identity.certificate_pem, identity.key_pem);
  } catch (const std::runtime_error& error) {
    throw InvalidInput(error.what());
  }
}

}  // namespace trimus::certs
