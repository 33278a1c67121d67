#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "coordinator/http/outbound/outbound_consent.h"
#include "shared/http/client.h"
#include "shared/http/web_url.h"

// Calls to servers that somebody else chose. The name is resolved once, every address is checked against the
// operator's consent, and only those are dialled. TLS is 1.2 or newer and always verified. No redirect is
// followed, no proxy is used, and nothing is sent twice.
namespace trimus::http {

using HeaderFields = std::vector<std::pair<std::string, std::string>>;

struct OutboundOptions {
  OutboundConsent consent;
  std::string trusted_pem;  // The only authorities trusted. Empty stands for the system's and the next.
  std::string extra_trusted_pem;
  std::optional<TlsIdentity> identity;
};

struct OutboundRequest {
  std::string method = "GET";
  WebUrl url;
  HeaderFields headers;  // Host, Content-Length and Connection are added.
  std::string body;
  // For the whole call, from resolving the name to the reply's last byte.
  std::chrono::milliseconds timeout = std::chrono::seconds(60);
  // How long the server may be silent, for a stream whose `timeout` is long.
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

// No whole reply came. The message names the origin and the cause, never the path, a header or the body.
class OutboundError : public std::runtime_error {
 public:
  enum class Kind {
    not_allowed,  // The operator has not consented. The message says how to.
    unreachable,  // No such name, no connection, or no TLS handshake.
    untrusted,    // Its certificate did not verify.
    rejected,     // It refused our client certificate, or wanted one.
    timed_out,
    interrupted,
    too_large,
    broken,  // The reply is not HTTP, or was cut short.
  };

  OutboundError(Kind kind, bool may_have_started, const std::string& message)
      : std::runtime_error(message), kind_(kind), may_have_started_(may_have_started) {}

  Kind kind() const { return kind_; }
  // False only if the server cannot have seen the request, so that it is safe to send again.
  bool may_have_started() const { return may_have_started_; }

 private:
  Kind kind_;
  bool may_have_started_;
};

// Throws InvalidInput unless a request can carry this header. The message never repeats the value.
void check_header(std::string_view name, std::string_view value);

// Each call has a connection of its own. Any number of threads may call and interrupt at once.
class OutboundClient {
 public:
  explicit OutboundClient(OutboundOptions options);
  ~OutboundClient();

  // Hands over a reply of any status as it arrives, and returns when it ends or the receiver has had enough.
  // Throws OutboundError; or InvalidInput, with nothing sent, for a bad method, header, certificate or key.
  void stream(const OutboundRequest& request, const ReplyReceiver& receiver);
  // The same, for a reply that is wanted whole.
  OutboundReply fetch(const OutboundRequest& request);

  // Makes the calls in progress, at any stage, and every later one throw Kind::interrupted.
  void interrupt();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace trimus::http
