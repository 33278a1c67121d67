#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "shared/http/client.h"
#include "tests/faults/plan.h"
#include "tests/support/network_namespace.h"

namespace trimus::http {
class Server;
class Request;
struct Response;
}  // namespace trimus::http

namespace trimus::faults {

// Passes one host's calls on to the coordinator, with that host's credentials, and can lose a chosen reply.
// A firewall could not tell one call from another, nor know that the coordinator has committed it.
class Tap {
 public:
  // Listens on the loopback of `network`, and takes the paths that are one segment below `prefix`.
  Tap(const test::NetworkNamespace& network, std::string prefix, http::ClientOptions coordinator);
  ~Tap();

  // Where its host must call, and the authority that it must trust.
  const http::ClientOptions& entrance() const { return entrance_; }

  // The next successful reply of that kind is read in full, and the caller's connection is then broken.
  void drop_next(std::optional<FaultKind> kind);
  std::size_t dropped() const;

 private:
  http::Response forward(http::Request& request);
  http::Response forward_download(http::Request& request);
  void call_onward(http::Request& request, const std::function<void(http::Client&)>& call);
  bool takes(const std::string& call, const Json& reply);

  const std::string prefix_;
  const http::ClientOptions coordinator_;
  http::ClientOptions entrance_;
  mutable std::mutex mutex_;
  std::multimap<std::string, std::unique_ptr<http::Client>> idle_;  // Onward connections, by their tokens.
  std::optional<FaultKind> wanted_;
  std::size_t dropped_ = 0;
  std::unique_ptr<http::Server> server_;
};

}  // namespace trimus::faults
