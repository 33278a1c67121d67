#include "shared/http/server.h"

#include <fmt/core.h>
#include <httplib.h>

#include <nlohmann/json.hpp>

#include "shared/http/acceptor.h"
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

constexpr auto kStrangerTimeout = 10s;
constexpr std::size_t kStrangerBodyBytes = 64 * kKiB;
constexpr auto kReadTimeout = 60s;
constexpr auto kIdleTimeout = 1h;

// Keeps one caller, hostile or just leaky, from taking every connection. Any thread may call it.
class CallerShares {
 public:
  explicit CallerShares(std::size_t share) : share_(share) {}

  // The connection counts until the result is destroyed.
  std::shared_ptr<void> take(const std::string& caller) {
    const std::lock_guard lock(mutex_);
    std::size_t& open = open_[caller];
    if (open >= share_) {
      throw Error(429, "limit_reached", fmt::format("{} has {} connections open; close some", caller, open));
    }
    ++open;
    return {nullptr, [this, caller](void*) {
              const std::lock_guard relock(mutex_);
              if (--open_[caller] == 0) open_.erase(caller);
            }};
  }

 private:
  const std::size_t share_;
  std::mutex mutex_;
  std::map<std::string, std::size_t> open_;
};

struct Connection {
  ServerStream stream;
  std::function<void(const std::string& caller)> admit;
  bool admitted = false;
  bool must_close = false;
  std::string content_type;  // Of the current request, from which it was taken.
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
    authenticated_ = connection_.admitted = true;
  }

  std::string read_body(std::size_t max_bytes) override {
    if (reader_ == nullptr || !has_unread_body()) return {};
    if (!authenticated_) {
      if (is_chunked()) throw Error(411, "invalid_request", "this route needs a Content-Length, not chunks");
      max_bytes = std::min(max_bytes, kStrangerBodyBytes);
    }
    const auto too_large = [&] {
      return Error(413, "too_large", "the request body is over the limit of " + format_size(max_bytes));
    };
    if (declared_length() > max_bytes) throw too_large();

    std::string body;
    bool fits = true;
    if (authenticated_) connection_.stream.set_deadline(Clock::now() + kReadTimeout);
    body_was_read_ = (*reader_)([&](const char* data, std::size_t size) {
      fits = size <= max_bytes - body.size();
      if (fits) body.append(data, size);
      if (authenticated_) connection_.stream.set_deadline(Clock::now() + kReadTimeout);
      return fits;
    });
    if (!fits) throw too_large();
    if (!body_was_read_)
      throw Error(400, "invalid_request", "the request body is cut short, badly framed or compressed");
    return body;
  }

 private:
  bool is_chunked() const { return head_.has_header("Transfer-Encoding"); }
  std::size_t declared_length() const { return head_.get_header_value_u64("Content-Length"); }

  Connection& connection_;
  const httplib::Request& head_;
  const httplib::ContentReader* reader_;
  Parameters parameters_;
  bool authenticated_ = false;
  bool body_was_read_ = false;
};

Response refusal(int status, std::string_view code, std::string_view message) {
  return json_response({{"error", {{"code", code}, {"message", message}}}}, status);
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
  request.ranges.clear();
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
        context_(options),
        shares_(options.max_connections_per_caller),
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
      if (head.method == "POST" && takes_body(head.path)) return HandlerResponse::Unhandled;
      answer(head, nullptr, reply);
      return HandlerResponse::Handled;
    });
    set_error_handler([](const httplib::Request& /*head*/, httplib::Response& reply) {
      if (reply.body.empty())
        deliver(refusal(reply.status, "invalid_request", httplib::status_message(reply.status)), reply);
      // The reply says `Connection: close`. The library would first read whatever body is left.
      current_connection->must_close = true;
      current_connection->stream.set_deadline(Deadline::min());
    });
  }

  void add_route(std::string_view method, const std::string& pattern, http::Handler handler) {
    routes_.push_back({std::string(method), split(pattern, '/'), std::move(handler)});
    if (method != "POST") return;
    Post(pattern, [this](const httplib::Request& head, httplib::Response& reply,
                         const httplib::ContentReader& reader) { answer(head, &reader, reply); });
  }

  void start() {
    acceptor_.start([this](int socket, const std::function<void()>& admit) { serve(socket, admit); });
  }

  Acceptor& acceptor() { return acceptor_; }

 private:
  void serve(int socket, const std::function<void()>& admit) {
    std::shared_ptr<void> share;
    Connection connection{ServerStream(context_.current().get(), socket), [&](const std::string& caller) {
                            share = shares_.take(caller);
                            admit();
                          }};
    current_connection = &connection;
    ServerStream& stream = connection.stream;
    std::string address;
    int port = 0;
    stream.get_remote_ip_and_port(address, port);

    stream.set_deadline(Clock::now() + kStrangerTimeout);
    bool open = stream.handshake();
    while (open && stream.wait_readable()) {
      if (connection.admitted) stream.set_deadline(Clock::now() + kStrangerTimeout);
      bool client_asked_to_close = false;
      open = process_request(stream, address, port, {}, 0, false, client_asked_to_close, simplify) &&
             !client_asked_to_close && !connection.must_close;
      stream.set_deadline(Clock::now() + (connection.admitted ? kIdleTimeout : kStrangerTimeout));
    }
    stream.close_gently();
    current_connection = nullptr;
  }

  bool takes_body(const std::string& path) const {
    const std::vector<std::string> segments = split(path, '/');
    return std::ranges::any_of(
        routes_, [&](const Route& route) { return route.method == "POST" && route.match(segments); });
  }

  Response dispatch(const httplib::Request& head, IncomingRequest& request) const {
    if (screen_) screen_(request);
    const std::vector<std::string> segments = split(head.path, '/');
    std::vector<std::string> allowed;
    for (const Route& route : routes_) {
      auto parameters = route.match(segments);
      if (!parameters) continue;
      if (route.method == head.method) {
        request.set_parameters(*std::move(parameters));
        return route.handler(request);
      }
      allowed.push_back(route.method);
    }
    if (allowed.empty()) {
      return refusal(404, "not_found",
                     fmt::format("there is no route {} in version {} of the coordinator. If a Trimus program "
                                 "of another version asked for it, upgrade the older one",
                                 quote(head.path), version()));
    }
    return refusal(405, "method_not_allowed", "this route takes " + join(allowed, " or "));
  }

  void answer(const httplib::Request& head, const httplib::ContentReader* reader,
              httplib::Response& reply) const {
    Connection& connection = *current_connection;
    IncomingRequest request(connection, head, reader);
    try {
      deliver(dispatch(head, request), reply);
    } catch (const Error& error) {
      deliver(refusal(error.status(), error.code(), error.what()), reply);
    } catch (const InvalidInput& error) {
      deliver(refusal(400, "invalid_request", error.what()), reply);
    } catch (const std::exception& error) {
      log::error("{} {} failed: {}", head.method, quote(head.path), error.what());
      deliver(refusal(500, "internal", "the coordinator failed; its log has the cause"), reply);
    }
    if (request.has_unread_body() && reply.status < 400) {
      // The library now reads and drops the body, so that the connection can be used again.
      connection.stream.set_deadline(Clock::now() + kStrangerTimeout);
    }
  }

  std::vector<Route> routes_;
  std::function<void(const Request&)> screen_;
  ServerContext context_;
  CallerShares shares_;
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
