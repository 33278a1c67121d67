#include "coordinator/http/outbound/outbound.h"

#include <map>
#include <mutex>

#include "shared/crypto/openssl.h"

namespace trimus::http {
namespace {

// Reading the system's authorities takes far longer than a call, so the process does it once.
X509_STORE* system_authorities(const std::string& extra_pem) {
  static std::mutex mutex;
  static std::map<std::string, openssl::Owned<SSL_CTX>> holders;
  const std::lock_guard lock(mutex);
  if (!holders.contains(extra_pem)) {
    auto holder = openssl::client_context();
    openssl::require(::SSL_CTX_set_default_verify_paths(holder.get()), "read the system's authorities");
    if (!extra_pem.empty()) openssl::add_authorities(holder.get(), extra_pem);
    holders.emplace(extra_pem, std::move(holder));
  }
  return ::SSL_CTX_get_cert_store(holders.at(extra_pem).get());
}

openssl::Owned<SSL_CTX> make_context(const OutboundOptions& options) {
  auto context = openssl::client_context();
  if (options.trusted_pem.empty()) {
    ::SSL_CTX_set1_cert_store(context.get(), system_authorities(options.extra_trusted_pem));
  } else {
    openssl::add_authorities(context.get(), options.trusted_pem);
  }
  if (options.identity)
    openssl::use_identity(context.get(), options.identity->certificate_pem, options.identity->key_pem);
  return context;
}

}  // namespace

void OutboundClient::stream(const OutboundRequest& request, const ReplyReceiver& receiver) {
  const auto refusal = [&](const IpAddress& address) {
    return outbound_refusal(options_.consent, request.url.endpoint, address, request.url.uses_tls);
  };
  Connection connection({.tls = request.url.uses_tls ? make_context(options_) : nullptr,
                         .refusal = refusal,
                         .stop_fd = interruption_.fd()});
  connection.stream(request, receiver);
}

OutboundReply OutboundClient::fetch(const OutboundRequest& request) {
  OutboundReply reply;
  stream(request, keep_whole(reply));
  return reply;
}

}  // namespace trimus::http
