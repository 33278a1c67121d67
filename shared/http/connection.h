#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "shared/http/error.h"
#include "shared/http/proxy.h"
#include "shared/http/url.h"
#include "shared/net/ip_address.h"
#include "shared/os/unique_fd.h"

struct ssl_ctx_st;

// The one HTTP client. Its callers add only policy: whom to trust, where to dial, and what to try again.
// It resolves a name once for each connection, follows no redirect, and sends nothing twice.
namespace trimus::http {

class Socket;

using HeaderFields = std::vector<std::pair<std::string, std::string>>;

struct OutboundRequest {
  std::string method = "GET";
  Url url;
  HeaderFields headers;  // Host, Content-Length and Connection are added.
  std::string body;
  // For the whole call, from resolving the name to the reply's last byte.
  std::optional<std::chrono::milliseconds> timeout = std::chrono::seconds(60);
  // How long the server may be silent, for a call whose `timeout` is long or absent.
  std::optional<std::chrono::milliseconds> idle_timeout;
  std::uint64_t max_reply_bytes = 16U << 20U;  // Of the body.
};

struct ReplyHead {
  int status = 0;
  HeaderFields headers;  // Names in lowercase. Values are untrusted, and can hold any byte.

  // The first with this lowercase name, or an empty string.
  std::string header(std::string_view name) const;
  // Content-Type in lowercase, without its parameters.
  std::string media_type() const;
};

struct OutboundReply {
  ReplyHead head;
  std::string body;
};

// Each returns whether to read on. What they throw is passed on. Either may be empty.
struct ReplyReceiver {
  std::function<bool(const ReplyHead&)> on_head;
  std::function<bool(std::string_view)> on_body;
};

inline constexpr std::uint64_t kAnySize = std::numeric_limits<std::uint64_t>::max();
inline constexpr std::size_t kMaxRefusalBytes = 65'536;

// These two write to their first argument, which must outlive the call.
ReplyReceiver keep_whole(OutboundReply& reply);
// Passes a 2xx reply on. Any other is kept, and cut off once its body passes kMaxRefusalBytes.
ReplyReceiver keep_refusal(std::optional<OutboundReply>& refusal, const ReplyReceiver& on_success);

// Throws InvalidInput unless a request can carry this header. The message never repeats the value.
void check_header(std::string_view name, std::string_view value);

struct ConnectionOptions {
  std::shared_ptr<ssl_ctx_st> tls;  // From openssl::client_context(). Plain HTTP needs none.
  std::optional<Proxy> proxy;
  // Why an address may not be dialled, or nothing if it may. Without this, any may.
  std::function<std::optional<std::string>(const IpAddress&)> refusal;
  std::chrono::seconds connect_timeout{10};  // For each address.
  // For the proxy's tunnel and the TLS handshake, beside the request's own limits.
  std::optional<std::chrono::seconds> handshake_timeout;
  int stop_fd = -1;  // While it is readable, a call at any stage throws Kind::interrupted.
  bool keeps_alive = false;
};

// A connection to one server, made on first use and again after a failure. One thread at a time may call it.
class Connection {
 public:
  explicit Connection(ConnectionOptions options);
  // With a non-blocking socket that is already connected, for the first call.
  Connection(ConnectionOptions options, UniqueFd connected);
  ~Connection();

  // Hands over a reply of any status as it arrives, and returns when it ends or the receiver has had enough.
  // Throws Unreachable; or InvalidInput, with nothing sent, for a bad method, target or header.
  void stream(const OutboundRequest& request, const ReplyReceiver& receiver);

 private:
  const ConnectionOptions options_;
  std::unique_ptr<Socket> idle_;
};

// Connects and shakes hands, and sends no request. Throws Unreachable.
std::unique_ptr<Socket> dial(const Url& url, const ConnectionOptions& options);

}  // namespace trimus::http
