#pragma once

#include <optional>
#include <string>

#include "coordinator/http/outbound/outbound_consent.h"
#include "shared/http/client.h"
#include "shared/http/connection.h"
#include "shared/os/io.h"

// Calls to servers that somebody else chose. The name is resolved once, every address is checked against the
// operator's consent, and only those are dialled. TLS is 1.2 or newer and always verified. No redirect is
// followed, and nothing is sent twice. Behind a proxy the check comes first, and the proxy resolves the name
// again.
namespace trimus::http {

struct OutboundOptions {
  OutboundConsent consent;
  std::string trusted_pem;  // The only authorities trusted. Empty stands for the system's and the next.
  std::string extra_trusted_pem;
  std::optional<TlsIdentity> identity;
  Environment proxy_variables;
};

// The proxy that leads to `url`, if one does. Throws Unreachable if the call needs a consent that it lacks,
// as far as this host can tell, or if the proxy's setting is malformed. The lookup ends when `stop_fd` is
// readable.
std::optional<Proxy> consented_proxy(const OutboundOptions& options, const Url& url, int stop_fd = -1);

// Each call has a connection of its own. Any number of threads may call and interrupt at once.
class OutboundClient {
 public:
  explicit OutboundClient(OutboundOptions options) : options_(std::move(options)) {}

  // As Connection::stream. A bad certificate or key is InvalidInput too.
  void stream(const OutboundRequest& request, const ReplyReceiver& receiver);
  // The same, for a reply that is wanted whole.
  OutboundReply fetch(const OutboundRequest& request);

  // Makes the calls in progress, at any stage, and every later one throw Kind::interrupted.
  void interrupt() { interruption_.set(); }

 private:
  const OutboundOptions options_;
  const EventFd interruption_;
};

}  // namespace trimus::http
