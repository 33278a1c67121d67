#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "worker/broker/headers.h"
#include "worker/broker/proxy.h"

namespace trimus::worker {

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
  ~ProviderClient();

  // The callbacks run on the calling thread. One that declines to read on is no error.
  std::optional<TransportError> post(ProviderCall call);
  // Makes the calls in progress, and every later one, fail. One that is looking up a name finishes that
  // first.
  void interrupt();

 private:
  class Connection;
  Connection& take();

  const ProviderConfig& provider_;
  const std::optional<Proxy> proxy_;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> connections_;
  std::vector<Connection*> idle_;
  bool interrupted_ = false;
};

}  // namespace trimus::worker
