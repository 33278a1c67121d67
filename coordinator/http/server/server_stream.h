#pragma once

#include <optional>
#include <string>

#include "coordinator/http/server/head_meter.h"
#include "coordinator/http/server/server.h"
#include "shared/http/request_stream.h"

namespace trimus::http {

// One connection to a Server.
class ServerStream final : public RequestStream {
 public:
  // With no context it speaks no TLS, which is for loopback.
  ServerStream(SSL_CTX* context, int socket);

  bool handshake();

  // Between these two, what is read is a request's head, and reads fail once it is over a limit.
  void begin_head() { head_.emplace(); }
  void end_head() { head_.reset(); }
  const std::optional<HeadMeter>& unfinished_head() const { return head_; }

  const std::optional<ClientCertificate>& client_certificate() const { return client_certificate_; }
  // Empty if the peer has already gone.
  std::string remote_address() const;
  bool peer_has_closed() const;

  // Whether there is input by then, or by the deadline if that is sooner.
  bool has_input_by(Deadline time) const;
  bool send(std::string_view bytes);

  ssize_t read(char* data, size_t size) override;

 private:
  std::optional<HeadMeter> head_;
  std::optional<ClientCertificate> client_certificate_;
};

}  // namespace trimus::http
