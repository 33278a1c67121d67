#pragma once

#include <httplib.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>

#include "shared/http/proxy.h"
#include "shared/os/unique_fd.h"

namespace trimus::http {

inline constexpr std::chrono::seconds kConnectTimeout{10};

// The library's client for one kept-alive connection, mended in two ways: another thread can interrupt it,
// and a proxy and the server behind it each get only their own credentials. Whom to trust is its owner's to
// set. Only sources include this, since httplib.h is slow to compile.
class ClientTransport {
 public:
  // A proxy is used only with TLS.
  ClientTransport(const Endpoint& server, bool uses_tls, std::optional<Proxy> proxy);

  httplib::ClientImpl& client() { return *client_; }
  // These two need TLS.
  httplib::SSLClient& tls_client() { return dynamic_cast<httplib::SSLClient&>(*client_); }
  SSL_CTX* tls_context() { return static_cast<SSL_CTX*>(tls_client().tls_context()); }

  const std::optional<Proxy>& proxy() const { return proxy_; }
  // Whether the last call got no further than the proxy, whose refusal the library hands over as a reply.
  bool is_at_proxy() const { return is_at_proxy_; }

  // Makes the call in progress, and every later one, fail. Any thread may call.
  void interrupt();
  bool is_interrupted() const { return is_interrupted_; }

 private:
  void set_up_tls();
  void adopt(int socket);
  ssize_t write_headers(httplib::Stream& stream, httplib::Headers& headers) const;

  const std::optional<Proxy> proxy_;
  bool is_at_proxy_ = false;
  std::atomic<bool> is_interrupted_ = false;
  std::mutex socket_mutex_;
  UniqueFd socket_;  // Our own copy, since the library's stop() waits for a connect and can miss a request.
  std::unique_ptr<httplib::ClientImpl> client_;
};

}  // namespace trimus::http
