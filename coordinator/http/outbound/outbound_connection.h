#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/http/outbound/outbound.h"
#include "shared/crypto/openssl.h"
#include "shared/os/io.h"
#include "shared/time/clock.h"

namespace trimus::http {

// The socket of one outbound call. Every wait ends at the call's deadline or on an interruption, which
// cpp-httplib's own sockets cannot promise. Each method throws OutboundError.
class OutboundConnection {
 public:
  OutboundConnection(const OutboundRequest& request, const EventFd& interruption);

  // Resolves the name, and dials in turn those of its addresses that `consent` allows.
  void dial(const OutboundConsent& consent);
  void start_tls(SSL_CTX* context);
  // Stops early if the server does, since it may have answered all the same.
  void send(std::string_view bytes);
  // Appends what has arrived. False at the end of input.
  bool receive(std::string& buffer);

  [[noreturn]] void fail(OutboundError::Kind kind, std::string_view cause) const;

 private:
  std::vector<IpAddress> resolve() const;
  // Nothing, or why not.
  std::optional<std::string> connect(const IpAddress& address);
  void check_time() const;
  // False once `patience` has passed.
  bool wait_for(int fd, short events, Deadline patience) const;
  void wait_for_server(short events) const;
  // The result of an OpenSSL call, repeated for as long as it asks to be. Negative on a failure.
  template <class Operation>
  int complete(Operation operation);
  void fail_if_rejected();

  const OutboundRequest& request_;
  const EventFd& interruption_;
  const Deadline deadline_;
  UniqueFd socket_;
  openssl::Owned<SSL> session_;
  bool may_have_started_ = false;
  bool has_heard_ = false;
};

}  // namespace trimus::http
