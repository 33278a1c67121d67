#include "coordinator/http/server/server_stream.h"

#include <poll.h>

#include "shared/net/ip_address.h"

namespace trimus::http {

ServerStream::ServerStream(SSL_CTX* context, int socket) : RequestStream(socket) {
  if (context != nullptr) socket_.start_tls(context);
}

bool ServerStream::handshake() {
  const SSL* session = socket_.session();
  if (session == nullptr) return true;
  if (socket_.handshake(deadline_) <= 0) return false;
  // The verify result is also "OK" when no certificate was sent.
  const X509* certificate = ::SSL_get0_peer_certificate(session);
  if (certificate != nullptr && ::SSL_get_verify_result(session) == X509_V_OK) {
    client_certificate_ = ClientCertificate{openssl::subject_uri(certificate),
                                            openssl::fingerprint(::X509_get_X509_PUBKEY(certificate)),
                                            openssl::expiry(certificate)};
  }
  return true;
}

std::string ServerStream::remote_address() const {
  sockaddr_storage storage{};
  auto* native = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof storage;
  ::getpeername(socket(), native, &length);
  const auto peer = SocketAddress::from_native(*native);
  return peer ? peer->address.str() : "";
}

// A close_notify arrives as input, and a client that waits for a reply sends nothing else.
bool ServerStream::peer_has_closed() const { return socket_.wait_for(POLLIN | POLLRDHUP, Deadline::min()); }

bool ServerStream::has_input_by(Deadline time) const {
  return is_readable() || socket_.wait_for(POLLIN, std::min(time, deadline_));
}

bool ServerStream::send(std::string_view bytes) {
  for (ssize_t sent = 0; !bytes.empty(); bytes.remove_prefix(static_cast<std::size_t>(sent))) {
    sent = write(bytes.data(), bytes.size());
    if (sent <= 0) return false;
  }
  return true;
}

ssize_t ServerStream::read(char* data, size_t size) {
  const ssize_t count = RequestStream::read(data, size);
  return count > 0 && head_ && !head_->count({data, static_cast<size_t>(count)}) ? -1 : count;
}

}  // namespace trimus::http
