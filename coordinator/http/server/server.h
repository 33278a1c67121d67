#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "shared/http/client.h"
#include "shared/http/error.h"
#include "shared/json/json.h"
#include "shared/loop/long_poll.h"
#include "shared/net/endpoint.h"
#include "shared/time/clock.h"

namespace trimus::http {

// One that ServerOptions::client_authorities_pem issued, and whose key the client has proved to hold. It may
// have expired. That is for a handler to judge, since a connection can outlive its certificate anyway.
struct ClientCertificate {
  std::string uri;
  std::string key_fingerprint;
  Timestamp expires_at;
};

// A request whose head has been read. Its body has not, so a handler can authenticate first. All text in it
// is untrusted.
class Request {
 public:
  virtual ~Request() = default;

  // The decoded segment that `:name` matched.
  virtual std::string parameter(std::string_view name) const = 0;
  virtual Query query() const = 0;
  // The name's case does not matter. Empty if there is none.
  virtual std::string header(const std::string& name) const = 0;
  virtual std::optional<std::string> bearer_token() const = 0;
  virtual const std::optional<ClientCertificate>& client_certificate() const = 0;
  virtual std::string remote_address() const = 0;

  // Until this is called, the request is held to UnauthenticatedLimits, and its connection is among the first
  // to be dropped when the server is crowded. The connection then counts against `caller`; throws Error (429)
  // if that has too many.
  virtual void mark_authenticated(const std::string& caller) = 0;
  // Call at most once. Throws Error (413) past `max_bytes`, before reading if the length was declared. It
  // first waits for its turn if the caller has many large bodies under way.
  virtual std::string read_body(std::size_t max_bytes) = 0;
  // Waits for its turn to build so much in memory, as by parsing the body, which can take thirty times its
  // size. That counts against the caller until the request ends or gives it back. Call at most once. Throws
  // Error (503) if the turn does not come.
  virtual void reserve_memory(std::size_t bytes) = 0;
  // For a handler that has freed the body and all that, and will now wait.
  virtual void give_back_memory() = 0;

  // For a handler that waits on its thread. Does not block.
  virtual bool client_is_gone() const = 0;
};

struct Parked;

struct Response {
  int status = 200;
  std::string body;
  std::string content_type = "application/json";
  // In place of `body`: gives the next piece of `stream_size` bytes in all. It is called
  // once the handler has returned. If it throws or gives nothing, the reply is cut short.
  std::function<std::string()> stream;
  std::uint64_t stream_size = 0;
  // The same for a reply of unknown length, which ends when this gives nothing. Each piece is sent at once.
  // One that waits should give an empty piece now and then, which lets the server see that the client is
  // gone.
  std::function<std::optional<std::string>()> chunks;
  // Each replaces a default of the same name.
  std::map<std::string, std::string> headers;
  // In place of all the rest; see park().
  std::shared_ptr<Parked> parked;
};

struct Parked {
  std::shared_ptr<LongPoll> poll;
  std::function<std::optional<Response>()> look;
};

// Answers with what `look` gives. While that is nothing, the request waits without a thread, and `look` is
// called again at each wake. It must give a response once the poll is over, and may throw as a handler does.
// It outlives the Request.
Response park(std::shared_ptr<LongPoll> poll, std::function<std::optional<Response>()> look);

Response json_response(const Json& body, int status = 200);

// It may block. That of a GET may be called twice, if its first reply had to wait for memory. Error gives its
// status, InvalidInput gives 400 `invalid_request`, and any other exception is logged and gives 500
// `internal`.
using Handler = std::function<Response(Request&)>;

enum class Transport { tls, plain_on_loopback };

// For a request that has not been authenticated. Its body may not be chunked either.
struct UnauthenticatedLimits {
  std::size_t body_bytes = 65'536;
  std::chrono::seconds timeout{10};  // For all of it, and for the handshake too if it is the first.
};

struct ServerOptions {
  Endpoint listen;
  TlsIdentity identity;
  // A client certificate is optional; one from any other authority fails the handshake. With no authorities,
  // none is asked for.
  std::string client_authorities_pem;
  std::size_t max_connections = 65'536;
  std::size_t max_connections_per_caller = 2048;
  std::size_t max_unauthenticated_connections = 1024;
  // Asked before each handshake, by one thread at a time. What it gives serves from then on.
  std::function<std::optional<TlsIdentity>()> renew_identity;
  // Without TLS, the constructor throws InvalidInput unless `listen` is a loopback address.
  Transport transport = Transport::tls;
  // Sees each request before it is routed, and may refuse it as a handler does.
  std::function<void(const Request&)> screen;
  std::map<std::string, std::string> default_headers;
  UnauthenticatedLimits unauthenticated;
};

// HTTP over TLS 1.3. A connection has a thread only while a request is being read, handled or answered.
class Server {
 public:
  // Binds at once, so that the port is known and a clash is reported before anything else starts.
  explicit Server(const ServerOptions& options);
  ~Server();

  // Before start. `method` is GET, POST or DELETE, and a pattern looks like /v1/tasks/:id. A parameter
  // may have a verb after it, as in /tasks/:id:cancel. In a GET's pattern, a last segment `*name` takes the
  // rest of the path. The first route that matches serves.
  void route(std::string_view method, const std::string& pattern, Handler handler);
  std::uint16_t port() const;

  void start();
  // Closes every connection and waits for the handlers.
  void stop();

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace trimus::http
