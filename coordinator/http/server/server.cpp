#include "coordinator/http/server/server.h"

#include <fmt/core.h>
#include <httplib.h>

#include <nlohmann/json.hpp>

#include "coordinator/http/server/incoming_request.h"
#include "coordinator/http/server/server_context.h"
#include "shared/base/invalid_input.h"
#include "shared/base/version.h"
#include "shared/http/acceptor.h"
#include "shared/http/loopback.h"
#include "shared/log/log.h"
#include "shared/text/strings.h"

namespace trimus::http {
namespace {

using namespace std::chrono_literals;

constexpr auto kIdleTimeout = 1h;

// The library's handlers are told nothing of their connection, but each has a thread to itself.
thread_local ServerConnection* current_connection = nullptr;

struct Route {
  std::string method;
  PathPattern pattern;
  Handler handler;
};

Response refusal(const Error& error) { return {.status = error.status(), .body = error.body()}; }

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
  if (response.status == 503) reply.set_header("Retry-After", "1");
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
        unauthenticated_limits_(options.unauthenticated),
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
        deliver(refusal({reply.status, "invalid_request", httplib::status_message(reply.status)}), reply);
      }
      // The reply says `Connection: close`. The library would first read whatever body is left.
      current_connection->must_close = true;
      current_connection->stream.set_deadline(Deadline::min());
    });
  }

  void add_route(std::string_view method, const std::string& pattern, http::Handler handler) {
    routes_.push_back({std::string(method), PathPattern(pattern), std::move(handler)});
  }

  void start() {
    acceptor_.start([this](int socket, const std::function<void()>& admit) { serve(socket, admit); });
  }

  Acceptor& acceptor() { return acceptor_; }

 private:
  void serve(int socket, const std::function<void()>& admit) {
    std::unique_ptr<CallerShares::Holding> share;
    ServerConnection connection{ServerStream(context_.current().get(), socket), unauthenticated_limits_,
                                [&](const std::string& caller) {
                                  share = count_connection(caller);
                                  admit();
                                }};
    current_connection = &connection;
    ServerStream& stream = connection.stream;
    const std::string address = stream.remote_address();

    stream.set_deadline(Clock::now() + unauthenticated_limits_.timeout);
    bool open = stream.handshake();
    while (open && stream.wait_readable()) {
      if (connection.admitted) stream.set_deadline(Clock::now() + unauthenticated_limits_.timeout);
      bool client_asked_to_close = false;
      stream.begin_head();
      open = process_request(stream, address, 0, {}, 0, false, client_asked_to_close, simplify) &&
             !client_asked_to_close && !connection.must_close;
      // The library gives no reply to a request line that never ended.
      if (const auto fault = connection.fault_of_head(); fault && !connection.must_close)
        stream.Stream::write(fault->whole_reply());
      stream.set_deadline(Clock::now() +
                          (connection.admitted ? kIdleTimeout : unauthenticated_limits_.timeout));
    }
    stream.close_gently();
    current_connection = nullptr;
  }

  std::unique_ptr<CallerShares::Holding> count_connection(const std::string& caller) {
    if (auto holding = connection_shares_.take(caller, 1, Clock::now())) return holding;
    throw Error(429, "limit_reached",
                fmt::format("{} has {} connections open; close some", caller, connection_shares_.share()));
  }

  Response dispatch(const std::string& method, const std::string& path, IncomingRequest& request) const {
    if (screen_) screen_(request);
    const std::vector<std::string> segments = split(path, '/');
    std::vector<std::string> allowed;
    for (const Route& route : routes_) {
      auto parameters = route.pattern.match(segments);
      if (!parameters) continue;
      if (route.method == method) {
        request.set_parameters(*std::move(parameters));
        return route.handler(request);
      }
      allowed.push_back(route.method);
    }
    if (allowed.empty()) {
      throw Error(404, "not_found",
                  fmt::format("there is no route {} in version {} of the coordinator. If a Trimus program "
                              "of another version asked for it, upgrade the older one",
                              quote(path), version()));
    }
    throw Error(405, "method_not_allowed", "this route takes " + join(allowed, " or "));
  }

  void answer(const httplib::Request& head, const httplib::ContentReader* reader,
              httplib::Response& reply) const {
    ServerConnection& connection = *current_connection;
    IncomingRequest request(connection, head, reader);
    try {
      Response response = dispatch(head.method, connection.path, request);
      if (response.status < 400) request.require_small_body_if_unauthenticated();
      deliver(std::move(response), reply);
    } catch (const Error& error) {
      deliver(refusal(error), reply);
    } catch (const InvalidInput& error) {
      deliver(refusal({400, "invalid_request", error.what()}), reply);
    } catch (const std::exception& error) {
      log::error("{} {} failed: {}", head.method, quote(connection.path), error.what());
      deliver(refusal({500, "internal", "the coordinator failed; its log has the cause"}), reply);
    }
    if (request.has_unread_body() && request.is_authenticated() && reply.status < 400) {
      // The library now reads and drops the body, so that the connection can be used again.
      connection.stream.set_deadline(Clock::now() + unauthenticated_limits_.timeout);
    }
  }

  std::vector<Route> routes_;
  std::function<void(const Request&)> screen_;
  const UnauthenticatedLimits unauthenticated_limits_;
  ServerContext context_;
  CallerShares connection_shares_;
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
