#include "shared/http/client_call.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "shared/base/invalid_input.h"
#include "shared/http/host_lookup.h"
#include "shared/http/proxying.h"
#include "shared/os/io.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::http {
namespace {

using Kind = Unreachable::Kind;
using Sent = Unreachable::Sent;

constexpr std::size_t kPieceBytes = 16 * kKiB;
constexpr std::size_t kMaxHeadBytes = 64 * kKiB;
// The library matches this line with std::regex, which recurses for each character.
constexpr std::size_t kMaxStatusLineBytes = 512;

Deadline after(std::optional<std::chrono::milliseconds> span) {
  return span ? Clock::now() + *span : Deadline::max();
}

std::string describe_span(std::chrono::milliseconds span) {
  return format_duration(std::chrono::ceil<std::chrono::seconds>(span));
}

std::string last_tls_error() {
  const char* reason = ::ERR_reason_error_string(::ERR_peek_last_error());
  return reason != nullptr ? reason : "it closed the connection";
}

void tune(int socket) {
  const auto set = [&](int level, int option, int value) {
    ::setsockopt(socket, level, option, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  // A NAT may forget an idle connection, and a peer may vanish without a word. Probes keep the first from
  // happening and reveal the second.
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 20);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 5);
  set(IPPROTO_TCP, TCP_USER_TIMEOUT, 35'000);
}

}  // namespace

ClientCall::ClientCall(const OutboundRequest& request, const ConnectionOptions& options,
                       std::unique_ptr<Socket> socket)
    : request_(request), options_(options), deadline_(after(request.timeout)), socket_(std::move(socket)) {}

void ClientCall::fail(Kind kind, const std::string& what, std::string cause) const {
  if (cause.empty()) cause = "it " + what;
  throw Unreachable(request_.url.origin() + " " + what, {kind, sent_, std::move(cause)});
}

void ClientCall::check_time() const {
  if (wait_readable({options_.stop_fd}, Deadline::min()))
    fail(Kind::interrupted, "had not finished when the call was interrupted");
  if (Clock::now() < deadline_) return;
  const char* stage = sent_ == Sent::nothing ? "could not be reached"
                      : has_heard_           ? "did not finish its reply"
                                             : "did not answer";
  fail(Kind::timed_out, fmt::format("{} within {}", stage, describe_span(*request_.timeout)));
}

Deadline ClientCall::patience() const {
  return std::min({deadline_, handshake_deadline_, after(request_.idle_timeout)});
}

ssize_t ClientCall::in_time(ssize_t result) const {
  if (result != Socket::kWaitEnded) return result;
  check_time();
  if (Clock::now() >= handshake_deadline_)
    fail(Kind::unreachable,
         "did not complete a handshake within " + describe_span(*options_.handshake_timeout));
  if (!request_.idle_timeout) return Socket::kFailed;
  fail(Kind::timed_out, "was silent for " + describe_span(*request_.idle_timeout));
}

void ClientCall::dial() {
  check_time();
  if (options_.proxy) {
    reach_proxy(*options_.proxy);
  } else {
    connect(request_.url.endpoint);
  }
  if (request_.url.uses_tls) start_tls();
  handshake_deadline_ = Deadline::max();
}

std::vector<IpAddress> ClientCall::resolve(const std::string& host) const {
  if (const auto address = IpAddress::try_parse(host)) return {*address};
  try {
    const HostLookup lookup(host);
    while (wait_readable({lookup.fd(), options_.stop_fd}, deadline_) != lookup.fd()) check_time();
    return lookup.addresses();
  } catch (const InvalidInput& error) {
    fail(Kind::unreachable, fmt::format("has a name that does not resolve: {}", error.what()));
  } catch (const std::system_error& error) {
    fail(Kind::unreachable, fmt::format("has a name that could not be looked up: {}", error.what()));
  }
}

void ClientCall::connect(const Endpoint& server) {
  std::optional<std::string> refusal;
  int error = 0;
  for (const IpAddress& address : resolve(server.host)) {
    if (auto why = options_.refusal ? options_.refusal(address) : std::nullopt) {
      refusal = std::move(why);
      continue;
    }
    error = connect(SocketAddress{address, server.port});
    if (error != 0) continue;
    handshake_deadline_ = after(options_.handshake_timeout);
    return;
  }
  if (error == 0 && refusal) fail(Kind::not_allowed, "may not be called: " + *refusal);
  const std::string cause =
      error == 0 ? "it has no address" : to_lower(std::generic_category().message(error));
  fail(Kind::unreachable, "cannot be reached: " + cause, cause);
}

int ClientCall::connect(const SocketAddress& address) {
  const sockaddr_storage native = address.to_native();
  const int fd = ::socket(native.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (fd < 0) return errno;
  socket_ = std::make_unique<Socket>(UniqueFd(fd), options_.stop_fd);
  tune(fd);
  if (::connect(fd, reinterpret_cast<const sockaddr*>(&native), sizeof native) != 0 && errno != EINPROGRESS)
    return errno;
  if (!socket_->wait_for(POLLOUT, std::min(deadline_, after(options_.connect_timeout)))) {
    check_time();
    return ETIMEDOUT;
  }
  int error = 0;
  socklen_t length = sizeof error;
  return ::getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &length) == 0 ? error : errno;
}

void ClientCall::reach_proxy(const Proxy& proxy) {
  try {
    connect(proxy.endpoint);
    if (request_.url.uses_tls) open_tunnel(proxy);
  } catch (const Unreachable& error) {
    if (error.kind() == Kind::interrupted || error.kind() == Kind::timed_out) throw;
    fail_at_proxy(proxy, error.details().cause);
  }
}

void ClientCall::fail_at_proxy(const Proxy& proxy, const std::string& cause) {
  sent_ = Sent::nothing;
  fail(Kind::unreachable,
       fmt::format("cannot be reached through the proxy {}: {}", proxy.endpoint.str(), cause), cause);
}

// The proxy gets its own credentials and none of the request's, which travel inside the tunnel.
void ClientCall::open_tunnel(const Proxy& proxy) {
  send(tunnel_request(proxy, request_.url.endpoint));
  if (const std::string_view status = await_head(); !status.starts_with('2'))
    fail(Kind::unreachable, describe_proxy_refusal(status));
  input_.clear();
  position_ = 0;
  has_heard_ = false;
}

void ClientCall::start_tls() {
  SSL* session = socket_->start_tls(options_.tls.get());
  std::string host = request_.url.endpoint.host;
  if (IpAddress::try_parse(host)) {
    openssl::require(::X509_VERIFY_PARAM_set1_ip_asc(::SSL_get0_param(session), host.c_str()),
                     "name the server");
  } else {
    openssl::require(::SSL_set1_host(session, host.c_str()), "name the server");
    // A balancer that passes TLS through chooses the server by this name.
    openssl::require(
        ::SSL_ctrl(session, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, host.data()),
        "name the server");
  }
  if (in_time(socket_->handshake(patience())) > 0) return;

  if (const long result = ::SSL_get_verify_result(session);
      result != X509_V_OK && ::SSL_get_verify_mode(session) != SSL_VERIFY_NONE) {
    const std::string cause = ::X509_verify_cert_error_string(result);
    throw Untrusted(request_.url.origin() + " has a certificate that cannot be trusted: " + cause, cause,
                    result);
  }
  // In TLS 1.3 the server has not seen our certificate yet, and anyone on the way could have sent the alert.
  if (::SSL_version(session) < TLS1_3_VERSION) fail_if_rejected();
  const char* oldest = SSL_get_min_proto_version(session) == TLS1_3_VERSION ? "1.3" : "1.2";
  fail(Kind::unreachable,
       fmt::format("did not complete a handshake of TLS {} or newer: {}", oldest, last_tls_error()));
}

// In TLS 1.3 the verdict on a client's certificate comes after its request has left, which is then not read.
void ClientCall::fail_if_rejected() {
  constexpr std::array kAlerts{SSL_AD_BAD_CERTIFICATE,         SSL_AD_UNKNOWN_CA,
                               SSL_AD_CERTIFICATE_EXPIRED,     SSL_AD_CERTIFICATE_REVOKED,
                               SSL_AD_CERTIFICATE_REQUIRED,    SSL_AD_CERTIFICATE_UNKNOWN,
                               SSL_AD_UNSUPPORTED_CERTIFICATE, SSL_AD_DECRYPT_ERROR};
  const int alert = ERR_GET_REASON(::ERR_peek_last_error()) - SSL_AD_REASON_OFFSET;
  if (has_heard_ || socket_->session() == nullptr || std::ranges::count(kAlerts, alert) == 0) return;
  sent_ = Sent::nothing;
  fail(Kind::rejected, "refused our certificate, or wants one: " + last_tls_error(),
       ::SSL_alert_desc_string_long(alert));
}

bool ClientCall::send_request(std::string head) {
  check_time();
  sent_ = Sent::part;
  // A small request leaves in one packet, and a large body is not copied.
  const std::string_view start = std::string_view(request_.body).substr(0, kPieceBytes);
  if (!send(head.append(start)) || !send(std::string_view(request_.body).substr(start.size()))) return false;
  sent_ = Sent::whole;
  return true;
}

bool ClientCall::send(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = in_time(socket_->send_some(bytes, patience()));
    if (sent <= 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(sent));
    if (!bytes.empty()) check_time();
  }
  return true;
}

bool ClientCall::receive() {
  check_time();  // A server that never pauses would otherwise outlast the deadline.
  std::array<char, kPieceBytes> piece;
  const ssize_t size = in_time(socket_->receive(piece, patience()));
  if (size < 0) {
    fail_if_rejected();
    fail(Kind::broken, has_heard_ ? "broke off its reply" : "closed the connection without a reply");
  }
  input_.append(piece.data(), static_cast<std::size_t>(size));
  has_heard_ = has_heard_ || size > 0;
  return size > 0;
}

std::string_view ClientCall::await_head() {
  while (true) {
    const std::size_t end = input_.find("\r\n\r\n", position_);
    const std::string_view head = std::string_view(input_).substr(position_);
    if (!std::string_view("HTTP/1.").starts_with(head.substr(0, 7)) ||
        std::min(head.find("\r\n"), head.size()) > kMaxStatusLineBytes) {
      fail(Kind::broken, "sent a reply that is not HTTP");
    }
    if (std::min(end, input_.size()) > kMaxHeadBytes)
      fail(Kind::too_large, "sent more than " + format_size(kMaxHeadBytes) + " of headers");
    if (end == std::string::npos) {
      if (receive()) continue;
      fail(Kind::broken, has_heard_ ? "broke off its reply" : "closed the connection without a reply");
    }
    if (head.substr(8, 2) != " 1") return head.substr(9, 3);
    position_ = end + 4;
  }
}

std::size_t ClientCall::read(char* data, std::size_t size) {
  if (!has_unread_input()) {
    input_.clear();
    position_ = 0;
    receive();
  }
  const std::size_t copied = input_.copy(data, size, position_);
  position_ += copied;
  return copied;
}

}  // namespace trimus::http
