#include "worker/egress/connection.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <system_error>

#include "shared/log/log.h"
#include "worker/egress/sockets.h"

namespace trimus::worker {
namespace {

using namespace std::chrono_literals;
using namespace std::string_view_literals;

// On a web port the dial waits for the client's first words, so that a refused one reaches no server. A
// client that stays silent this long is taken to be waiting for a greeting.
constexpr auto kWaitForFirstWords = 250ms;
// For a refused client to show its protocol, and then to read the answer.
constexpr auto kFarewellTime = 2s;
// The run's kernel forgets a closed socket after a minute, and then answers a probe with a reset.
constexpr auto kClientProbeInterval = 10s;

constexpr std::string_view kForbidden = "403 Forbidden";
constexpr std::string_view kBadGateway = "502 Bad Gateway";
constexpr std::string_view kTlsAccessDenied = "\x15\x03\x03\x00\x02\x02\x31"sv;

std::string http_response(std::string_view status, std::string_view text) {
  const std::string body = fmt::format("Trimus egress: {}\n", text);
  return fmt::format(
      "HTTP/1.1 {}\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: {}\r\nConnection: "
      "close\r\n\r\n{}",
      status, body.size(), body);
}

}  // namespace

void Connection::Side::send(std::string_view bytes) {
  try {
    if (socket && unsent.empty() && !is_broken && !bytes.empty()) bytes = send_some(socket.get(), bytes);
  } catch (const std::system_error&) {
    is_broken = true;
  }
  unsent += bytes;
}

void Connection::Side::flush() {
  if (!socket || unsent.empty() || is_broken) return;
  try {
    unsent.erase(0, unsent.size() - send_some(socket.get(), unsent).size());
    if (unsent.empty()) unsent.shrink_to_fit();
  } catch (const std::system_error&) {
    is_broken = true;
  }
}

void Connection::Side::shut_if_flushed() {
  if (socket && unsent.empty() && !std::exchange(is_shut, true)) ::shutdown(socket.get(), SHUT_WR);
}

Connection::Connection(RunContext& run, UniqueFd client, std::string host, std::uint16_t port, Callback done)
    : run_(run),
      done_(std::move(done)),
      inspector_(std::move(host), port),
      client_{.socket = AsyncFd(run.facilities.loop, std::move(client))},
      silence_(run.facilities.loop),
      deadline_(run.facilities.loop) {
  // The two ends have already decided how to batch their writes.
  enable_option(client_.socket.get(), IPPROTO_TCP, TCP_NODELAY);
  probe_when_idle(client_.socket.get(), kClientProbeInterval);
  wait_for_sockets();
}

Connection::Connection(RunContext& run, UniqueFd client, const Destination& destination, Callback done)
    : Connection(run, std::move(client), destination.name.str(), destination.port, std::move(done)) {
  destination_ = destination;
  deadline_.set(run_.facilities.config.handshake_timeout,
                event([this] { fail("no connection was made within egress.handshake_timeout"); }));
  if (!is_web_port(destination.port)) {
    dial();
    return;
  }
  silence_.set(kWaitForFirstWords, event([this] {
                 if (inspector_.protocol() == Inspector::Protocol::unknown_yet) dial();
               }));
}

Connection::Connection(RunContext& run, UniqueFd client, const Denial& denial, Callback done)
    : Connection(run, std::move(client), denial.name, denial.port, std::move(done)) {
  refuse(denial);
}

void Connection::recheck() {
  if ((!server_.socket && server_.has_ended) || run_.broker_at(*destination_)) return;
  const std::optional<EgressRule> rule = run_.rules->match(destination_->name, destination_->port);
  const bool is_private = connector_ ? connector_->dials_private() : is_private_;
  if (rule && (rule->allow_private || !is_private)) return;
  cut();
  run_.deny({destination_->name.str(), destination_->port, denial_reason::kRuleRemoved});
}

void Connection::look_for_clients_end() {
  if (holds_slot()) clients_end_is_queued_ = peer_has_ended(client_.socket.get());
}

void Connection::end_if_client_is_gone() {
  if (client_.socket && client_.has_ended && server_.is_shut && has_error(client_.socket.get())) abandon();
}

void Connection::abandon() {
  if (!client_.socket || !server_.is_shut) return cut();
  // The server has been sent all of the client's stream, and a reset would discard what it has yet to take.
  reset_on_close(client_.socket.get());
  close();
}

Callback Connection::event(Callback handler) {
  return [this, handler = std::move(handler)] {
    last_active_ = Clock::now();
    try {
      handler();
      settle();
    } catch (const std::system_error&) {
      cut();  // One side was reset, and the other should see the same.
    } catch (...) {
      cut();
      throw;
    }
  };
}

void Connection::settle() {
  if (farewell_ && server_.has_ended && !say_farewell()) return cut();
  if (!server_.unsent.empty()) dial();
  server_.flush();
  client_.flush();
  // A server that stopped reading may have said why, so its last words are delivered first.
  if (client_.is_broken || (server_.is_broken && server_.has_ended && client_.unsent.empty())) return cut();

  if (client_.has_ended || farewell_) server_.shut_if_flushed();
  if (server_.has_ended && (!farewell_ || farewell_->is_said)) client_.shut_if_flushed();
  if (client_.has_ended && client_.is_shut && (server_.is_shut || !server_.socket)) return close();
  wait_for_sockets();
}

void Connection::wait_for_sockets() {
  if (!client_.has_ended && server_.unsent.empty())
    client_.socket.when_readable(event([this] { read_client(); }));
  if (!client_.unsent.empty()) client_.socket.when_writable(event([] {}));
  if (!server_.socket) return;
  if (!server_.has_ended && client_.unsent.empty())
    server_.socket.when_readable(event([this] { read_server(); }));
  if (!server_.unsent.empty() && !server_.is_broken) server_.socket.when_writable(event([] {}));
}

void Connection::dial() {
  if (connector_ || server_.socket || server_.has_ended) return;
  connector_.emplace(run_, *destination_,
                     [this](Connector::Result result) { event([&] { on_dialled(std::move(result)); })(); });
}

void Connection::on_dialled(Connector::Result result) {
  connector_.reset();
  if (const auto* denial = std::get_if<Denial>(&result)) return refuse(*denial);
  if (const auto* unreachable = std::get_if<Connector::Unreachable>(&result)) return fail(unreachable->cause);
  auto& connected = std::get<Connector::Connected>(result);
  is_private_ = connected.is_private;
  server_.socket = AsyncFd(run_.facilities.loop, std::move(connected.socket));
  enable_option(server_.socket.get(), IPPROTO_TCP, TCP_NODELAY);
  enable_option(server_.socket.get(), SOL_SOCKET, SO_KEEPALIVE);
  if (!farewell_) deadline_.cancel();
  if (!connected.early_bytes.empty()) send_to_client(connected.early_bytes);
  if (!connected.forwarder) return;
  const Inspector::Protocol protocol = inspector_.protocol();
  if (protocol == Inspector::Protocol::tls || protocol == Inspector::Protocol::other)
    return fail("the worker's proxy carries only HTTP to port 80");
  forwarding_.emplace(destination_->name, *connected.forwarder);
  send_to_server(std::exchange(server_.unsent, {}));
}

bool Connection::splice(const Side& from, Side& to) {
  if (!to.socket || !to.unsent.empty()) return false;
  GatewayLoop& loop = run_.facilities.loop;
  const auto left = loop.splicer().pass(from.socket.get(), to.socket.get(), loop.scratch());
  if (left) to.unsent = *left;
  return left.has_value();
}

void Connection::read_client() {
  if (!farewell_ && !forwarding_ && inspector_.is_done() && splice(client_, server_)) return;
  const std::optional<std::string_view> bytes = receive(client_.socket.get(), run_.facilities.loop.scratch());
  if (!bytes) return;
  if (bytes->empty()) return read_clients_end();
  if (farewell_) {
    // Reading goes on, since closing over unread bytes would reset the client before it has the answer.
    std::string discarded;
    if (inspector_.protocol() == Inspector::Protocol::unknown_yet) inspector_.feed(*bytes, discarded);
    return;
  }
  // One for all connections, since allocating it for each read would cost more than the copy.
  thread_local std::string passed;
  passed.clear();
  const std::optional<Inspector::Objection> objection = inspector_.feed(*bytes, passed);
  if (objection && !inspector_.has_passed_a_request()) return refuse(objection->denial, objection->detail);
  send_to_server(passed);
  if (!objection) return;

  // The responses to earlier requests come first. The server closes once it has sent them.
  run_.deny(objection->denial);
  farewell_ = {kForbidden, fmt::format("{} ({})", objection->denial.explain(), objection->detail)};
  deadline_.set(run_.facilities.config.handshake_timeout, [this] { cut(); });
}

void Connection::read_clients_end() {
  client_.has_ended = true;
  if (const auto objection = farewell_ ? std::nullopt : inspector_.finish())
    return refuse(objection->denial, objection->detail);
  dial();
}

void Connection::read_server() {
  const bool passes_unread =
      inspector_.has_heard_server() && (!forwarding_ || forwarding_->passes_the_rest());
  if (passes_unread && splice(server_, client_)) return;
  const std::optional<std::string_view> bytes = receive(server_.socket.get(), run_.facilities.loop.scratch());
  if (!bytes) return;
  server_.has_ended = bytes->empty();
  if (!bytes->empty()) send_to_client(*bytes);
}

void Connection::send_to_server(std::string_view bytes) {
  if (!forwarding_) return server_.send(bytes);
  try {
    server_.send(forwarding_->to_proxy(bytes));
  } catch (const CannotForward& error) {
    fail(error.what());
  }
}

void Connection::send_to_client(std::string_view bytes) {
  if (const auto objection = inspector_.note_server_bytes(bytes))
    return refuse(objection->denial, objection->detail);
  try {
    client_.unsent += forwarding_ ? std::string_view(forwarding_->to_run(bytes)) : bytes;
  } catch (const CannotForward& error) {
    fail(error.what());
  }
}

void Connection::refuse(const Denial& denial, std::string_view detail) {
  run_.deny(denial);
  farewell_ = {kForbidden,
               detail.empty() ? denial.explain() : fmt::format("{} ({})", denial.explain(), detail)};
  drop_server();
}

void Connection::fail(std::string_view cause) {
  farewell_ = {kBadGateway,
               fmt::format("{} is allowed, but cannot be reached: {}", destination_->str(), cause)};
  if (run_.log_lines.admit(Clock::now())) log::info("egress: {}", farewell_->text);
  drop_server();
}

void Connection::drop_server() {
  connector_.reset();
  // A server could take an orderly end for the end of an unfinished request.
  if (server_.socket) reset_on_close(server_.socket.get());
  server_ = {.has_ended = true};
  deadline_.set(kFarewellTime, [this] { cut(); });
}

// False if this client cannot be told.
bool Connection::say_farewell() {
  using enum Inspector::Protocol;
  if (farewell_->is_said) return true;
  const Inspector::Protocol protocol = inspector_.protocol();
  if (protocol == unknown_yet) return !client_.has_ended;
  if (protocol == other || (protocol == tls && farewell_->http_status != kForbidden)) return false;
  client_.unsent += protocol == tls ? std::string(kTlsAccessDenied)
                                    : http_response(farewell_->http_status, farewell_->text);
  farewell_->is_said = true;
  return true;
}

// A reset, so that neither end takes a stream that was cut short for a whole one.
void Connection::cut() {
  if (client_.socket) reset_on_close(client_.socket.get());
  if (server_.socket) reset_on_close(server_.socket.get());
  close();
}

void Connection::close() {
  connector_.reset();
  client_ = {.has_ended = true};
  server_ = {.has_ended = true};
  silence_.cancel();
  deadline_.set({}, done_);
}

}  // namespace trimus::worker
