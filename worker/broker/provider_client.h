#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shared/http/connection.h"
#include "shared/os/io.h"
#include "worker/broker/headers.h"
#include "worker/settings/provider_config.h"

namespace trimus::worker {

using http::Proxy;

// As http::proxy_for. Plain HTTP never uses a proxy.
std::optional<Proxy> proxy_for(const BaseUrl& url, const Environment& environment);

struct ProviderCall {
  std::string target;  // Without the base URL's prefix.
  HeaderList headers;
  std::string body;
  // Each returns whether to read on.
  std::function<bool(int status, const HeaderList&)> on_head;
  std::function<bool(std::string_view)> on_body;
};

// Why a reply did not arrive whole.
struct TransportError {
  enum class Kind { unreachable, untrusted, silent };

  Kind kind = Kind::unreachable;
  std::string message;
  bool may_have_arrived = false;  // The whole request was sent, so the provider may bill it.
};

// One run's kept-alive connections to its provider. It follows no redirect. Any thread may call it.
class ProviderClient {
 public:
  // `provider` must outlive it.
  ProviderClient(const ProviderConfig& provider, std::optional<Proxy> proxy);

  // The callbacks run on the calling thread. One that declines to read on is no error.
  std::optional<TransportError> post(ProviderCall call);
  // Makes the calls in progress, and every later one, fail.
  void interrupt() { interruption_.set(); }

 private:
  // Null if ca_file cannot be read.
  std::unique_ptr<http::Connection> take();
  TransportError describe(const http::Unreachable& error, bool has_head) const;
  TransportError distrust(std::string_view why) const;

  const ProviderConfig& provider_;
  const EventFd interruption_;

  std::mutex mutex_;
  http::ConnectionOptions options_;  // The authorities are read at the first call, since that is slow.
  std::vector<std::unique_ptr<http::Connection>> idle_;
};

}  // namespace trimus::worker
