#include "coordinator/http/outbound/outbound.h"

#include <map>
#include <mutex>
#include <system_error>

#include "shared/base/invalid_input.h"
#include "shared/crypto/openssl.h"
#include "shared/http/host_lookup.h"
#include "shared/http/proxying.h"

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

// None if this host cannot tell.
std::vector<IpAddress> known_addresses(const std::string& host, int stop_fd) {
  if (const auto address = IpAddress::try_parse(host)) return {*address};
  try {
    const HostLookup lookup(host);
    if (wait_readable({lookup.fd(), stop_fd}, Clock::now() + kLookupPatienceBehindProxy) != lookup.fd())
      return {};
    return lookup.addresses();
  } catch (const InvalidInput&) {
    return {};
  }
}

[[noreturn]] void throw_unsent(Unreachable::Kind kind, const Url& url, const std::string& cause) {
  const char* what = kind == Unreachable::Kind::not_allowed ? " may not be called: " : " cannot be reached: ";
  throw Unreachable(url.origin() + what + cause, {kind, Unreachable::Sent::nothing, cause});
}

}  // namespace

std::optional<Proxy> consented_proxy(const OutboundOptions& options, const Url& url, int stop_fd) {
  try {
    auto proxy = url.uses_tls ? proxy_for(url.endpoint, options.proxy_variables)
                              : plain_proxy_for(url.endpoint, options.proxy_variables);
    if (!proxy) return std::nullopt;
    const std::vector<IpAddress> addresses = known_addresses(url.endpoint.host, stop_fd);
    if (const auto refusal = proxied_refusal(options.consent, url.endpoint, addresses, url.uses_tls))
      throw_unsent(Unreachable::Kind::not_allowed, url, *refusal);
    return proxy;
  } catch (const InvalidInput& error) {
    throw_unsent(Unreachable::Kind::unreachable, url, std::string("the coordinator's ") + error.what());
  } catch (const std::system_error& error) {
    throw_unsent(Unreachable::Kind::unreachable, url, error.what());
  }
}

void OutboundClient::stream(const OutboundRequest& request, const ReplyReceiver& receiver) {
  ConnectionOptions way{.tls = request.url.uses_tls ? make_context(options_) : nullptr,
                        .proxy = consented_proxy(options_, request.url, interruption_.fd()),
                        .stop_fd = interruption_.fd()};
  // A proxy's own address is the operator's choice.
  if (!way.proxy) {
    way.refusal = [&](const IpAddress& address) {
      return outbound_refusal(options_.consent, request.url.endpoint, address, request.url.uses_tls);
    };
  }
  Connection(std::move(way)).stream(request, receiver);
}

OutboundReply OutboundClient::fetch(const OutboundRequest& request) {
  OutboundReply reply;
  stream(request, keep_whole(reply));
  return reply;
}

}  // namespace trimus::http
