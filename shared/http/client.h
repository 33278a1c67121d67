#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shared/http/connection.h"
#include "shared/json/json.h"
#include "shared/os/io.h"

namespace trimus::http {

struct TlsIdentity {
  std::string certificate_pem;  // The leaf first, then any issuers.
  std::string key_pem;
};

struct ClientOptions {
  Url url;
  std::string trusted_pem;  // The only authorities trusted. The system's are not.
  std::optional<TlsIdentity> identity;
  std::string bearer_token;
  // Must outlast the longest poll that is asked for.
  std::chrono::seconds read_timeout{75};
  std::optional<Proxy> proxy;
  std::vector<Url> fallbacks;  // Other servers that can stand in for `url`.
};

// One kept-alive TLS 1.3 connection, made on first use and again after a failure. One thread at a time may
// call it; any thread may interrupt it.
//
// It moves on to the next of its servers when one gives no reply or has an outage. The same call goes on
// there too, unless it may have changed something.
class Client {
 public:
  explicit Client(const ClientOptions& options);
  ~Client();

  // Each returns the reply's JSON, or throws Error or Unreachable. Path segments must be percent-encoded.
  Json get(std::string_view path, const Query& query = {});
  Json post(std::string_view path, const Json& body);
  Json remove(std::string_view path, const Query& query = {});
  // Sends `body` as it is.
  Json send(std::string_view method, std::string_view target, std::string body,
            const char* content_type = "application/json");
  // Hands the body of a successful reply to `receive`, piece by piece. What that throws is passed on.
  void download(std::string_view target, const std::function<void(std::string_view)>& receive);

  // The server that the next call goes to first.
  const Url& url() const;
  // In place of the options' own, which nothing restores.
  void set_read_timeout(std::chrono::milliseconds timeout) { read_timeout_ = timeout; }

  // Makes the call in progress, and every later one, throw Unreachable.
  void interrupt() { interruption_.set(); }

 private:
  struct Coordinator;

  OutboundRequest request_for(std::string_view method, std::string_view target) const;
  // To the current server.
  void stream(OutboundRequest& request, const ReplyReceiver& receiver);
  void fail_over(const std::function<void()>& call, const std::function<bool()>& may_repeat);

  const std::string bearer_token_;
  const std::optional<Proxy> proxy_;
  std::chrono::milliseconds read_timeout_;
  const EventFd interruption_;
  std::vector<std::unique_ptr<Coordinator>> servers_;
  std::size_t current_ = 0;
};

// The certificates that a server presents, as PEM, unverified. Nothing is sent beyond the handshake. It lets
// a caller find the authority that has a known fingerprint.
std::vector<std::string> fetch_presented_certificates(const Url& url, const std::optional<Proxy>& proxy = {});

}  // namespace trimus::http
