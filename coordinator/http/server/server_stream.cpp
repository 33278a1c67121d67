#include "coordinator/http/server/server_stream.h"

#include <poll.h>

#include <future>

#include "shared/net/ip_address.h"

namespace trimus::http {

ServerStream::ServerStream(SSL_CTX* context, int socket) : RequestStream(socket) {
  if (context != nullptr) socket_.start_tls(context);
}

bool ServerStream::handshake() {
  const SSL* session = socket_.session();
  if (session == nullptr) return true;
  const auto accept = [&] { return socket_.handshake(deadline_); };
  // On a thread of its own, if one is to be had. What a handshake leaves in its thread's stack and in
  // malloc's cache would otherwise stay for as long as the connection does.
  if (std::async(std::launch::async | std::launch::deferred, accept).get() <= 0) return false;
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

ssize_t ServerStream::read(char* data, size_t size) {
  const ssize_t count = RequestStream::read(data, size);
  return count > 0 && head_ && !head_->count({data, static_cast<size_t>(count)}) ? -1 : count;
}

}  // namespace trimus::http
