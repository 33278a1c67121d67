#include "coordinator/http/server/server.h"

#include <fmt/core.h>
#include <httplib.h>

#include <nlohmann/json.hpp>

#include "coordinator/http/server/heap.h"
#include "coordinator/http/server/incoming_request.h"
#include "coordinator/http/server/reply.h"
#include "coordinator/http/server/server_context.h"
#include "shared/base/invalid_input.h"
#include "shared/base/version.h"
#include "shared/http/acceptor.h"
#include "shared/http/loopback.h"
#include "shared/log/log.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::http {
namespace {

using namespace std::chrono_literals;

constexpr auto kIdleTimeout = 1h;
// A busy client's next request comes sooner, and then costs no hand-over between threads.
constexpr auto kTimeBeforeRest = 5ms;
constexpr auto kWaitForMemory = 60s;
constexpr std::size_t kSmallReplyBytes = 64 * kKiB;
constexpr std::size_t kBytesOfPiece = kMiB;

// The library's handlers are told nothing of their connection, but it has the thread while they run.
thread_local ServerConnection* current_connection = nullptr;

struct Route {
  std::string method;
  PathPattern pattern;
  Handler handler;
};

Response refusal(const Error& error) { return {.status = error.status(), .body = error.body()}; }

// For the process, whatever its listeners.
CallerShares& reply_shares() {
  static CallerShares shares(48 * kMiB, 256 * kMiB, 4 * kMiB);
  return shares;
}

// Nothing is built ahead of a client that does not read. A GET changes nothing, so if its caller has too many
// replies on their way, it is dropped, and made again in its turn. Any other request has reserved its memory.
Response make_in_turn(const ServerConnection& connection, const std::function<Response()>& make,
                      std::unique_ptr<CallerShares::Holding>& room) {
  Response response = make();
  const std::size_t size =
      response.stream ? std::min<std::uint64_t>(response.stream_size, kBytesOfPiece) : response.body.size();
  if (size <= kSmallReplyBytes || connection.method != "GET") return response;
  room = reply_shares().take(connection.caller, size, Clock::now());
  if (room) return response;
  std::exchange(response, {});
  room = reply_shares().take(connection.caller, size, Clock::now() + kWaitForMemory);
  if (!room) throw no_room_in_memory();
  return make();
}

// Takes away what the library would act on and we do not offer.
void simplify(httplib::Request& request) {
  current_connection->stream.end_head();
  request.ranges.clear();
  current_connection->method = request.method;
  if (request.version == "HTTP/1.0" || to_lower(request.get_header_value("Connection")) == "close")
    current_connection->must_close = true;
  // In these two cases the library would leave a body unread, and take it for the next request.
  request.headers.erase("Upgrade");
  if (request.has_header("Transfer-Encoding") &&
      (request.get_header_value_count("Transfer-Encoding") > 1 ||
       to_lower(request.get_header_value("Transfer-Encoding")) != "chunked"))
    current_connection->must_close = true;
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

Response park(std::shared_ptr<LongPoll> poll, std::function<std::optional<Response>()> look) {
  if (std::optional<Response> response = look()) return *std::move(response);
  return {.parked = std::make_shared<Parked>(Parked{std::move(poll), std::move(look)})};
}

// The library parses HTTP. Accepting, TLS and replies are ours, for the sake of deadlines, caps and parking.
class Server::Implementation final : private httplib::Server {
 public:
  explicit Implementation(const ServerOptions& options)
      : screen_(options.screen),
        unauthenticated_limits_(options.unauthenticated),
        context_(options),
        replies_(options.default_headers),
        connection_shares_(options.max_connections_per_caller),
        acceptor_(options.transport == Transport::tls ? options.listen : require_loopback(options.listen),
                  {options.max_connections, options.max_unauthenticated_connections}) {
    keep_little_free_memory();
    set_payload_max_length(std::numeric_limits<std::size_t>::max());  // Each handler has its own limit.
    set_header_writer(
        [](httplib::Stream& /*stream*/, httplib::Headers& /*headers*/) { return 0; });  // No reply.
    set_pre_routing_handler([this](const httplib::Request& head, httplib::Response& /*reply*/) {
      // Only a registered POST handler is given the means to read a body.
      if (head.method == "POST") return HandlerResponse::Unhandled;
      answer(head, nullptr);
      return HandlerResponse::Handled;
    });
    Post("/:any", [this](const httplib::Request& head, httplib::Response& /*reply*/,
                         const httplib::ContentReader& reader) { answer(head, &reader); });
    set_error_handler([this](const httplib::Request& /*head*/, httplib::Response& reply) {
      if (current_connection->is_answered) return;
      const Error malformed(reply.status, "invalid_request", httplib::status_message(reply.status));
      send(*current_connection, refusal(current_connection->fault_of_head().value_or(malformed)));
    });
  }

  void add_route(std::string_view method, const std::string& pattern, http::Handler handler) {
    routes_.push_back({std::string(method), PathPattern(pattern), std::move(handler)});
  }

  void start() {
    acceptor_.start_in_steps([this](int socket, const Callback& admit) -> Acceptor::Step {
      auto connection =
          std::make_shared<ServerConnection>(context_.current().get(), socket, unauthenticated_limits_);
      connection->admit = [this, admit, &place = connection->place](const std::string& caller) {
        place = count_connection(caller);
        admit();
      };
      connection->stream.set_deadline(Clock::now() + unauthenticated_limits_.timeout);
      return [this, connection] { return serve(*connection); };
    });
  }

  Acceptor& acceptor() { return acceptor_; }

 private:
  std::optional<Acceptor::Rest> serve(ServerConnection& connection) {
    current_connection = &connection;
    ServerStream& stream = connection.stream;
    if (const auto parked = std::exchange(connection.parked, nullptr)) {
      respond(connection, [&] { return parked->look().value_or(Response{.parked = parked}); });
      expect_next_request(connection);
    }
    while (!connection.parked && !connection.must_close && !stream.is_overdue()) {
      if (!stream.has_input_by(Clock::now() + kTimeBeforeRest)) return Acceptor::Rest{stream.deadline()};
      if (std::exchange(connection.has_shaken_hands, true)) {
        read_request(connection);
      } else {
        connection.must_close = !stream.handshake();
      }
    }
    if (connection.parked) return Acceptor::Rest{connection.parked->poll->until(), connection.parked->poll};
    connection.place.reset();
    stream.close_gently();
    return std::nullopt;
  }

  void read_request(ServerConnection& connection) {
    ServerStream& stream = connection.stream;
    if (connection.place) stream.set_deadline(Clock::now() + unauthenticated_limits_.timeout);
    connection.method.clear();
    connection.caller.clear();
    connection.is_answered = false;
    bool is_spoilt = false;
    stream.begin_head();
    process_request(stream, connection.address, 0, {}, 0, false, is_spoilt, simplify);
    // The library gives no reply to a request line that never ended.
    if (const auto fault = connection.fault_of_head(); fault && !connection.is_answered)
      send(connection, refusal(*fault));
    if (is_spoilt || !connection.is_answered) connection.must_close = true;
    expect_next_request(connection);
  }

  void expect_next_request(ServerConnection& connection) const {
    connection.stream.set_deadline(Clock::now() +
                                   (connection.place ? kIdleTimeout : unauthenticated_limits_.timeout));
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
      if (!route.pattern.matches(segments)) continue;
      if (route.method == method) {
        request.set_parameters(route.pattern.parameters_in(segments));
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

  void answer(const httplib::Request& head, const httplib::ContentReader* reader) const {
    ServerConnection& connection = *current_connection;
    IncomingRequest request(connection, head, reader);
    respond(connection, [&] {
      Response response = dispatch(head.method, connection.path, request);
      if (response.status < 400) request.require_small_body_if_unauthenticated();
      return response;
    });
    if (request.has_unread_body() && request.is_authenticated() && !connection.must_close) {
      // The library now reads and drops the body, so that the connection can be used again.
      connection.stream.set_deadline(Clock::now() + unauthenticated_limits_.timeout);
    }
  }

  // Sends what `make` gives or throws, or else parks.
  void respond(ServerConnection& connection, const std::function<Response()>& make) const {
    std::unique_ptr<CallerShares::Holding> room;
    Response response;
    try {
      response = make_in_turn(connection, make, room);
    } catch (const Error& error) {
      response = refusal(error);
    } catch (const InvalidInput& error) {
      response = refusal({400, "invalid_request", error.what()});
    } catch (const std::exception& error) {
      log::error("{} {} failed: {}", connection.method, quote(connection.path), error.what());
      response = refusal({500, "internal", "the coordinator failed; its log has the cause"});
    }
    connection.is_answered = true;
    connection.parked = response.parked;
    if (!connection.parked) send(connection, response);
  }

  void send(ServerConnection& connection, const Response& response) const {
    connection.is_answered = true;
    if (response.status >= 400) connection.must_close = true;
    if (!replies_.write(connection.stream, response, {connection.method == "HEAD", connection.must_close}))
      connection.must_close = true;
    // Or the library would first read whatever body is left.
    if (connection.must_close) connection.stream.set_deadline(Deadline::min());
  }

  std::vector<Route> routes_;
  std::function<void(const Request&)> screen_;
  const UnauthenticatedLimits unauthenticated_limits_;
  ServerContext context_;
  const ReplyWriter replies_;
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
