#include "shared/http/server.h"

#include <fmt/core.h>
#include <httplib.h>

#include <nlohmann/json.hpp>

#include "shared/http/acceptor.h"
#include "shared/http/caller_shares.h"
#include "shared/http/loopback.h"
#include "shared/http/server_context.h"
#include "shared/http/server_stream.h"
#include "shared/invalid_input.h"
#include "shared/log.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "shared/version.h"

namespace trimus::http {
namespace {

using namespace std::chrono_literals;

constexpr auto kReadTimeout = 60s;
constexpr auto kIdleTimeout = 1h;
// Bodies larger than the first take their turn within the second, or a caller's could fill memory.
constexpr std::size_t kSmallBodyBytes = 64 * kKiB;
constexpr std::size_t kBodyBytesPerCaller = 128 * kMiB;

struct Connection {
  ServerStream stream;
  const StrangerLimits& stranger_limits;
  CallerShares& body_shares;
  std::function<void(const std::string& caller)> admit;
  bool admitted = false;
  bool must_close = false;
  // Of the current request, from which they were taken.
  std::string path;
  std::string content_type;

  Error too_slow() const {
    return {
        408, "too_slow",
        fmt::format("a request has {} to arrive before it is authenticated (limits.unauthenticated_seconds)",
                    format_duration(stranger_limits.timeout))};
  }

  // Why the head that is being read was given up on, if a limit was the cause.
  std::optional<Error> fault_of_head() const {
    const std::optional<HeadMeter>& head = stream.unfinished_head();
    if (!head || !head->has_begun()) return std::nullopt;
    if (!head->excess().empty())
      return Error(431, "too_large",
                   fmt::format("the request's head is over the limit of {}", head->excess()));
    return stream.is_overdue() ? std::optional(too_slow()) : std::nullopt;
  }
};

// The library's handlers are told nothing of their connection, but each has a thread to itself.
thread_local Connection* current_connection = nullptr;

using Parameters = std::map<std::string, std::string, std::less<>>;

struct Route {
  std::string method;
  std::vector<std::string> segments;
  Handler handler;

  std::optional<Parameters> match(const std::vector<std::string>& path) const {
    const bool takes_rest = segments.back().starts_with('*');
    if (takes_rest ? path.size() < segments.size() : path.size() != segments.size()) return std::nullopt;
    const std::size_t fixed = segments.size() - (takes_rest ? 1 : 0);
    Parameters parameters;
    for (std::size_t i = 0; i < fixed; ++i) {
      const std::string& segment = segments[i];
      if (!segment.starts_with(':')) {
        if (segment != path[i]) return std::nullopt;
        continue;
      }
      const std::size_t name_end = std::min(segment.find(':', 1), segment.size());
      const std::string_view verb = std::string_view(segment).substr(name_end);
      if (path[i].size() <= verb.size() || !path[i].ends_with(verb)) return std::nullopt;
      parameters.emplace(segment.substr(1, name_end - 1), path[i].substr(0, path[i].size() - verb.size()));
    }
    if (takes_rest) {
      parameters.emplace(segments.back().substr(1),
                         join({path.begin() + static_cast<std::ptrdiff_t>(fixed), path.end()}, "/"));
    }
    return parameters;
  }
};

class IncomingRequest final : public Request {
 public:
  IncomingRequest(Connection& connection, const httplib::Request& head, const httplib::ContentReader* reader)
      : connection_(connection), head_(head), reader_(reader) {}

  void set_parameters(Parameters parameters) { parameters_ = std::move(parameters); }
  bool is_authenticated() const { return caller_.has_value(); }
  bool has_unread_body() const { return !body_was_read_ && (is_chunked() || declared_length() > 0); }

  std::string parameter(std::string_view name) const override { return parameters_.at(std::string(name)); }
  Query query() const override { return {head_.params.begin(), head_.params.end()}; }
  std::string remote_address() const override { return head_.remote_addr; }
  bool client_is_gone() const override { return connection_.stream.peer_has_closed(); }

  std::string header(const std::string& name) const override {
    return to_lower(name) == "content-type" ? connection_.content_type : head_.get_header_value(name);
  }

  std::optional<std::string> bearer_token() const override {
    const std::string credentials = header("Authorization");
    if (!to_lower(credentials).starts_with("bearer ")) return std::nullopt;
    return std::string(trim(std::string_view(credentials).substr(7)));
  }

  const std::optional<ClientCertificate>& client_certificate() const override {
    return connection_.stream.client_certificate();
  }

  void mark_authenticated(const std::string& caller) override {
    if (!connection_.admitted) connection_.admit(caller);
    connection_.admitted = true;
    caller_ = caller;
  }

  // Also for a body that no handler wants, since the library would read all of that to drop it.
  void require_body_fit_for_stranger() const {
    if (caller_) return;
    if (is_chunked()) {
      throw Error(411, "invalid_request",
                  "a request that is not authenticated needs a Content-Length, not chunks");
    }
    if (const std::size_t limit = connection_.stranger_limits.body_bytes; declared_length() > limit)
      throw too_large(limit, " before authentication (limits.unauthenticated_body_size)");
  }

  std::string read_body(std::size_t max_bytes) override {
    if (reader_ == nullptr || !has_unread_body()) return {};
    require_body_fit_for_stranger();
    if (declared_length() > max_bytes) throw too_large(max_bytes);

    std::string body;
    if (caller_) {
      const std::size_t most = is_chunked() ? max_bytes : declared_length();
      await_room(*caller_, most);
      body.reserve(most);  // Growing would need up to three times as much.
      connection_.stream.set_deadline(Clock::now() + kReadTimeout);
    }
    bool fits = true;
    body_was_read_ = (*reader_)([&](const char* data, std::size_t size) {
      fits = size <= max_bytes - body.size();
      if (fits) body.append(data, size);
      if (caller_) connection_.stream.set_deadline(Clock::now() + kReadTimeout);
      return fits;
    });
    if (!fits) throw too_large(max_bytes);
    if (body_was_read_) return body;
    if (!connection_.stream.is_overdue())
      throw Error(400, "invalid_request", "the request body is cut short, badly framed or compressed");
    if (!caller_) throw connection_.too_slow();
    throw Error(408, "too_slow", "nothing of the request body arrived for " + format_duration(kReadTimeout));
  }

 private:
  static Error too_large(std::size_t limit, std::string_view which = {}) {
    return {413, "too_large",
            fmt::format("the request body is over the limit of {}{}", format_size(limit), which)};
  }

  void await_room(const std::string& caller, std::size_t bytes) {
    if (bytes <= kSmallBodyBytes) return;
    room_ = connection_.body_shares.take(caller, bytes, Clock::now() + kReadTimeout);
    if (room_) return;
    throw Error(503, "unavailable",
                fmt::format("{} is at the limit of {} for the request bodies under way; try again", caller,
                            format_size(kBodyBytesPerCaller)));
  }

  bool is_chunked() const { return head_.has_header("Transfer-Encoding"); }
  std::size_t declared_length() const { return head_.get_header_value_u64("Content-Length"); }

  Connection& connection_;
  const httplib::Request& head_;
  const httplib::ContentReader* reader_;
  Parameters parameters_;
  std::optional<std::string> caller_;
  CallerShares::Holding room_;
  bool body_was_read_ = false;
};

Response refusal(int status, std::string_view code, std::string_view message) {
  return json_response({{"error", {{"code", code}, {"message", message}}}}, status);
}

Response refusal(const Error& error) { return refusal(error.status(), error.code(), error.what()); }

// For a request line that never ended, to which the library gives no reply.
void write_refusal(const Error& error, ServerStream& stream) {
  const std::string body = refusal(error).body;
  const std::string reply = fmt::format(
      "HTTP/1.1 {} {}\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{}",
      error.status(), httplib::status_message(error.status()), body.size(), body);
  stream.write(reply.data(), reply.size());
}

bool write_next_piece(const std::function<std::string()>& next, std::size_t left, httplib::DataSink& sink) {
  try {
    const std::string piece = next();
    return !piece.empty() && piece.size() <= left && sink.write(piece.data(), piece.size());
  } catch (const std::exception& error) {
    log::error("a reply was cut short: {}", error.what());
    return false;
  }
}

bool write_next_chunk(const std::function<std::optional<std::string>()>& next, httplib::DataSink& sink) {
  try {
    const std::optional<std::string> piece = next();
    if (!piece) {
      sink.done();
      return true;
    }
    if (piece->empty()) return !current_connection->stream.peer_has_closed();
    return sink.write(piece->data(), piece->size());
  } catch (const std::exception& error) {
    log::error("a reply was cut short: {}", error.what());
    return false;
  }
}

void deliver(Response response, httplib::Response& reply) {
  reply.status = response.status;
  for (const auto& [name, value] : response.headers) {
    reply.headers.erase(name);
    reply.set_header(name, value);
  }
  if (response.chunks) {
    reply.set_chunked_content_provider(
        response.content_type, [next = std::move(response.chunks)](std::size_t, httplib::DataSink& sink) {
          return write_next_chunk(next, sink);
        });
  } else if (response.stream && response.stream_size > 0) {
    reply.set_content_provider(
        response.stream_size, response.content_type,
        [next = std::move(response.stream)](std::size_t, std::size_t left, httplib::DataSink& sink) {
          return write_next_piece(next, left, sink);
        });
  } else {
    reply.set_content(std::move(response.body), response.content_type);
  }
  if (response.status == 401) reply.set_header("WWW-Authenticate", "Bearer");
}

// Takes away what the library would act on and we do not offer.
void simplify(httplib::Request& request) {
  current_connection->stream.end_head();
  request.ranges.clear();
  // Routing is ours. This is for the library's one route.
  current_connection->path = std::exchange(request.path, "/any");
  current_connection->content_type = request.get_header_value("Content-Type");
  request.headers.erase("Content-Type");
  // Without either header, version 0.43 reads the next request as this one's body.
  if (!request.has_header("Content-Length") && !request.has_header("Transfer-Encoding")) {
    request.set_header("Content-Length", "0");
  }
}

}  // namespace

Response json_response(const Json& body, int status) {
  return {.status = status, .body = to_text(body) + '\n'};
}

// The library parses and writes HTTP. Accepting and TLS are ours, for the sake of deadlines and caps.
class Server::Implementation final : private httplib::Server {
 public:
  explicit Implementation(const ServerOptions& options)
      : screen_(options.screen),
        stranger_limits_(options.strangers),
        context_(options),
        connection_shares_(options.max_connections_per_caller),
        acceptor_(options.transport == Transport::tls ? options.listen : require_loopback(options.listen),
                  {options.max_connections, options.max_unauthenticated_connections}) {
    set_payload_max_length(std::numeric_limits<std::size_t>::max());  // Each handler has its own limit.
    svr_sock_ = 0;  // Never used, but the library streams nothing while it has no listener.
    set_keep_alive_timeout(std::chrono::seconds(kIdleTimeout).count());
    httplib::Headers defaults{{"X-Content-Type-Options", "nosniff"}, {"Cache-Control", "no-store"}};
    for (const auto& [name, value] : options.default_headers) defaults.emplace(name, value);
    set_default_headers(std::move(defaults));
    set_pre_routing_handler([this](const httplib::Request& head, httplib::Response& reply) {
      // Only a registered POST handler is given the means to read a body.
      if (head.method == "POST") return HandlerResponse::Unhandled;
      answer(head, nullptr, reply);
      return HandlerResponse::Handled;
    });
    Post("/:any", [this](const httplib::Request& head, httplib::Response& reply,
                         const httplib::ContentReader& reader) { answer(head, &reader, reply); });
    set_error_handler([](const httplib::Request& /*head*/, httplib::Response& reply) {
      if (const auto fault = current_connection->fault_of_head()) {
        deliver(refusal(*fault), reply);
      } else if (reply.body.empty()) {
        deliver(refusal(reply.status, "invalid_request", httplib::status_message(reply.status)), reply);
      }
      // The reply says `Connection: close`. The library would first read whatever body is left.
      current_connection->must_close = true;
      current_connection->stream.set_deadline(Deadline::min());
    });
  }

  void add_route(std::string_view method, const std::string& pattern, http::Handler handler) {
    routes_.push_back({std::string(method), split(pattern, '/'), std::move(handler)});
  }

  void start() {
    acceptor_.start([this](int socket, const std::function<void()>& admit) { serve(socket, admit); });
  }

  Acceptor& acceptor() { return acceptor_; }

 private:
  void serve(int socket, const std::function<void()>& admit) {
    CallerShares::Holding share;
    Connection connection{ServerStream(context_.current().get(), socket), stranger_limits_, body_shares_,
                          [&](const std::string& caller) {
                            share = count_connection(caller);
                            admit();
                          }};
    current_connection = &connection;
    ServerStream& stream = connection.stream;
    std::string address;
    int port = 0;
    stream.get_remote_ip_and_port(address, port);

    stream.set_deadline(Clock::now() + stranger_limits_.timeout);
    bool open = stream.handshake();
    while (open && stream.wait_readable()) {
      if (connection.admitted) stream.set_deadline(Clock::now() + stranger_limits_.timeout);
      bool client_asked_to_close = false;
      stream.begin_head();
      open = process_request(stream, address, port, {}, 0, false, client_asked_to_close, simplify) &&
             !client_asked_to_close && !connection.must_close;
      if (const auto fault = connection.fault_of_head(); fault && !connection.must_close)
        write_refusal(*fault, stream);
      stream.set_deadline(Clock::now() + (connection.admitted ? kIdleTimeout : stranger_limits_.timeout));
    }
    stream.close_gently();
    current_connection = nullptr;
  }

  CallerShares::Holding count_connection(const std::string& caller) {
    if (auto holding = connection_shares_.take(caller, 1, Clock::now())) return holding;
    throw Error(429, "limit_reached",
                fmt::format("{} has {} connections open; close some", caller, connection_shares_.share()));
  }

  Response dispatch(const std::string& method, const std::string& path, IncomingRequest& request) const {
    if (screen_) screen_(request);
    const std::vector<std::string> segments = split(path, '/');
    std::vector<std::string> allowed;
    for (const Route& route : routes_) {
      auto parameters = route.match(segments);
      if (!parameters) continue;
      if (route.method == method) {
        request.set_parameters(*std::move(parameters));
        return route.handler(request);
      }
      allowed.push_back(route.method);
    }
    if (allowed.empty()) {
      return refusal(404, "not_found",
                     fmt::format("there is no route {} in version {} of the coordinator. If a Trimus program "
                                 "of another version asked for it, upgrade the older one",
                                 quote(path), version()));
    }
    return refusal(405, "method_not_allowed", "this route takes " + join(allowed, " or "));
  }

  void answer(const httplib::Request& head, const httplib::ContentReader* reader,
              httplib::Response& reply) const {
    Connection& connection = *current_connection;
    IncomingRequest request(connection, head, reader);
    try {
      Response response = dispatch(head.method, connection.path, request);
      if (response.status < 400) request.require_body_fit_for_stranger();
      deliver(std::move(response), reply);
    } catch (const Error& error) {
      deliver(refusal(error), reply);
    } catch (const InvalidInput& error) {
      deliver(refusal(400, "invalid_request", error.what()), reply);
    } catch (const std::exception& error) {
      log::error("{} {} failed: {}", head.method, quote(connection.path), error.what());
      deliver(refusal(500, "internal", "the coordinator failed; its log has the cause"), reply);
    }
    if (request.has_unread_body() && request.is_authenticated() && reply.status < 400) {
      // The library now reads and drops the body, so that the connection can be used again.
      connection.stream.set_deadline(Clock::now() + stranger_limits_.timeout);
    }
  }

  std::vector<Route> routes_;
  std::function<void(const Request&)> screen_;
  const StrangerLimits stranger_limits_;
  ServerContext context_;
  CallerShares connection_shares_;
  CallerShares body_shares_{kBodyBytesPerCaller};
  Acceptor acceptor_;  // Last, so that its threads end before the rest goes.
};

Server::Server(const ServerOptions& options) : implementation_(std::make_unique<Implementation>(options)) {}
Server::~Server() = default;

void Server::route(std::string_view method, const std::string& pattern, Handler handler) {
  implementation_->add_route(method, pattern, std::move(handler));
}

std::uint16_t Server::port() const { return implementation_->acceptor().port(); }
void Server::start() { implementation_->start(); }
void Server::stop() { implementation_->acceptor().stop(); }

}  // namespace trimus::http
