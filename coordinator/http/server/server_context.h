#pragma once

#include <memory>
#include <mutex>

#include "coordinator/http/server/server.h"
#include "shared/crypto/openssl.h"

namespace trimus::http {

// A server's TLS settings, with its latest certificate. Any thread may call it.
class ServerContext {
 public:
  explicit ServerContext(ServerOptions options);

  // For a new connection. Open ones keep the context that they began with. Null for plain HTTP.
  std::shared_ptr<SSL_CTX> current();

 private:
  const ServerOptions options_;
  std::mutex mutex_;
  std::shared_ptr<SSL_CTX> context_;
};

}  // namespace trimus::http
