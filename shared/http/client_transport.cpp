#include "shared/http/client_transport.h"

#include <fcntl.h>

#include "shared/crypto/openssl.h"
#include "shared/http/keepalive.h"

namespace trimus::http {

ClientTransport::ClientTransport(const Endpoint& server, bool uses_tls, std::optional<Proxy> proxy)
    : proxy_(uses_tls ? std::move(proxy) : std::nullopt),
      client_(uses_tls ? std::make_unique<httplib::SSLClient>(server.host, server.port)
                       : std::make_unique<httplib::ClientImpl>(server.host, server.port)) {
  if (uses_tls) set_up_tls();
  client_->set_connection_timeout(kConnectTimeout);
  client_->set_keep_alive(true);
  client_->set_tcp_nodelay(true);
  client_->set_path_encode(false);
  client_->set_socket_options([this](int socket) { adopt(socket); });
  if (!proxy_) return;
  client_->set_proxy(proxy_->endpoint.host, proxy_->endpoint.port);
  client_->set_header_writer(
      [this](httplib::Stream& stream, httplib::Headers& headers) { return write_headers(stream, headers); });
}

void ClientTransport::set_up_tls() {
  openssl::require(client_->is_valid(), "set up TLS");
  // Waiting for the peer's close_notify could hang.
  ::SSL_CTX_set_quiet_shutdown(tls_context(), 1);
  tls_client().set_session_verifier([this](auto /*session*/) {
    is_at_proxy_ = false;
    // Catches an interruption that came before there was a connection to shut down.
    return is_interrupted_ ? httplib::SSLVerifierResponse::CertificateRejected
                           : httplib::SSLVerifierResponse::NoDecisionMade;
  });
}

void ClientTransport::adopt(int socket) {
  watch_for_silence(socket);
  is_at_proxy_ = proxy_.has_value();
  const std::lock_guard lock(socket_mutex_);
  socket_.reset(::fcntl(socket, F_DUPFD_CLOEXEC, 0));
  if (is_interrupted_) ::shutdown(socket, SHUT_RDWR);
}

void ClientTransport::interrupt() {
  const std::lock_guard lock(socket_mutex_);
  is_interrupted_ = true;
  ::shutdown(socket_.get(), SHUT_RDWR);
}

// The library would send the server's token to the proxy, and the proxy's password to the server.
ssize_t ClientTransport::write_headers(httplib::Stream& stream, httplib::Headers& headers) const {
  if (is_at_proxy_) {
    headers.erase("Authorization");
    if (!proxy_->user.empty())
      headers.insert(httplib::make_basic_authentication_header(proxy_->user, proxy_->password, true));
  }
  std::string text;
  for (const auto& [name, value] : headers) text.append(name).append(": ").append(value).append("\r\n");
  return stream.write(text + "\r\n");
}

}  // namespace trimus::http
