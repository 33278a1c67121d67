#include "coordinator/http/server/server_context.h"

namespace trimus::http {
namespace {

int overlook_clients_dates(int is_sound, X509_STORE_CTX* chain) {
  const int error = ::X509_STORE_CTX_get_error(chain);
  const bool is_about_dates = error == X509_V_ERR_CERT_HAS_EXPIRED || error == X509_V_ERR_CERT_NOT_YET_VALID;
  if (is_sound == 1 || !is_about_dates || ::X509_STORE_CTX_get_error_depth(chain) != 0) return is_sound;
  ::X509_STORE_CTX_set_error(chain, X509_V_OK);
  return 1;
}

openssl::Owned<SSL_CTX> make_server_context(const TlsIdentity& identity,
                                            std::string_view client_authorities_pem) {
  auto context = openssl::own(::SSL_CTX_new(::TLS_server_method()), "set up TLS");
  if (client_authorities_pem.empty()) {
    openssl::require(SSL_CTX_set_min_proto_version(context.get(), TLS1_3_VERSION), "require TLS 1.3");
  } else {
    openssl::restrict_trust(context.get(), client_authorities_pem);
    ::SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, overlook_clients_dates);
  }
  openssl::use_identity(context.get(), identity.certificate_pem, identity.key_pem);
  // Without resumption, every connection proves its certificate afresh.
  ::SSL_CTX_set_num_tickets(context.get(), 0);
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE);
  return context;
}

}  // namespace

ServerContext::ServerContext(ServerOptions options) : options_(std::move(options)) {
  if (options_.transport == Transport::tls)
    context_ = make_server_context(options_.identity, options_.client_authorities_pem);
}

std::shared_ptr<SSL_CTX> ServerContext::current() {
  const std::lock_guard lock(mutex_);
  if (const auto renewed = options_.renew_identity ? options_.renew_identity() : std::nullopt)
    context_ = make_server_context(*renewed, options_.client_authorities_pem);
  return context_;
}

}  // namespace trimus::http
