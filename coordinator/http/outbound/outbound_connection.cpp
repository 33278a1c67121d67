#include "coordinator/http/outbound/outbound_connection.h"

#include <fmt/core.h>
#include <netdb.h>
#include <openssl/err.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <future>
#include <memory>
#include <system_error>
#include <thread>

#include "shared/http/keepalive.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::http {
namespace {

using Kind = OutboundError::Kind;

constexpr std::chrono::seconds kDialTimeout{10};
constexpr std::size_t kPieceBytes = 16 * kKiB;

struct Lookup {
  std::vector<IpAddress> addresses;
  int error = 0;
};

Lookup look_up(const std::string& name) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  Lookup lookup{.error = ::getaddrinfo(name.c_str(), nullptr, &hints, &first)};
  if (lookup.error != 0) return lookup;
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(first, ::freeaddrinfo);
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    if (const auto found = SocketAddress::from_native(*entry->ai_addr))
      lookup.addresses.push_back(found->address);
  }
  return lookup;
}

std::string describe_errno(int error) { return to_lower(std::generic_category().message(error)); }

std::string describe_span(std::chrono::milliseconds span) {
  return format_duration(std::chrono::ceil<std::chrono::seconds>(span));
}

bool reason_is_about_our_certificate(int reason) {
  constexpr std::array kAlerts{SSL_AD_BAD_CERTIFICATE,         SSL_AD_UNKNOWN_CA,
                               SSL_AD_CERTIFICATE_EXPIRED,     SSL_AD_CERTIFICATE_REVOKED,
                               SSL_AD_CERTIFICATE_REQUIRED,    SSL_AD_CERTIFICATE_UNKNOWN,
                               SSL_AD_UNSUPPORTED_CERTIFICATE, SSL_AD_DECRYPT_ERROR};
  return std::ranges::count(kAlerts, reason - SSL_AD_REASON_OFFSET) > 0;
}

std::string last_tls_error() {
  const char* reason = ::ERR_reason_error_string(::ERR_peek_last_error());
  return reason != nullptr ? reason : "it closed the connection";
}

}  // namespace

OutboundConnection::OutboundConnection(const OutboundRequest& request, const EventFd& interruption)
    : request_(request), interruption_(interruption), deadline_(Clock::now() + request.timeout) {}

void OutboundConnection::fail(Kind kind, std::string_view cause) const {
  throw OutboundError(kind, may_have_started_, fmt::format("{} {}", request_.url.origin(), cause));
}

void OutboundConnection::check_time() const {
  if (interruption_.is_set()) fail(Kind::interrupted, "had not finished when the call was interrupted");
  if (Clock::now() < deadline_) return;
  const char* stage = has_heard_          ? "did not finish its reply"
                      : may_have_started_ ? "did not answer"
                                          : "could not be reached";
  fail(Kind::timed_out, fmt::format("{} within {}", stage, describe_span(request_.timeout)));
}

bool OutboundConnection::wait_for(int fd, short events, Deadline patience) const {
  while (true) {
    std::array watched{pollfd{.fd = fd, .events = events},
                       pollfd{.fd = interruption_.fd(), .events = POLLIN}};
    ::poll(watched.data(), watched.size(), poll_timeout(std::min(patience, deadline_)));
    check_time();
    if (watched[0].revents != 0) return true;
    if (Clock::now() >= patience) return false;
  }
}

void OutboundConnection::wait_for_server(short events) const {
  const auto& idle = request_.idle_timeout;
  if (!wait_for(socket_.get(), events, idle ? Clock::now() + *idle : Deadline::max()))
    fail(Kind::timed_out, "was silent for " + describe_span(*idle));
}

std::vector<IpAddress> OutboundConnection::resolve() const {
  const Endpoint& server = request_.url.endpoint;
  if (is_address(server)) return {IpAddress::parse(server.host)};

  // Nothing interrupts getaddrinfo, so it has a thread that can be left behind.
  const auto done = std::make_shared<EventFd>();
  std::packaged_task<Lookup(const std::string&)> task(look_up);
  std::future<Lookup> answer = task.get_future();
  std::thread([task = std::move(task), name = server.host, done]() mutable {
    task(name);
    done->set();
  }).detach();
  wait_for(done->fd(), POLLIN, Deadline::max());
  Lookup lookup = answer.get();
  if (lookup.error != 0)
    fail(Kind::unreachable, "has a name that does not resolve: " + to_lower(::gai_strerror(lookup.error)));
  return std::move(lookup.addresses);
}

std::optional<std::string> OutboundConnection::connect(const IpAddress& address) {
  const sockaddr_storage native = SocketAddress{address, request_.url.endpoint.port}.to_native();
  socket_.reset(::socket(native.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (socket_.get() < 0) return describe_errno(errno);
  if (::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&native), sizeof native) != 0 &&
      errno != EINPROGRESS) {
    return describe_errno(errno);
  }
  if (!wait_for(socket_.get(), POLLOUT, Clock::now() + kDialTimeout)) return describe_errno(ETIMEDOUT);
  int error = 0;
  socklen_t length = sizeof error;
  if (::getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &length) != 0) error = errno;
  if (error != 0) return describe_errno(error);

  const int on = 1;
  ::setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  watch_for_silence(socket_.get());
  return std::nullopt;
}

void OutboundConnection::dial(const OutboundConsent& consent) {
  check_time();
  std::optional<std::string> refusal;
  std::optional<std::string> failure;
  for (const IpAddress& address : resolve()) {
    if (auto why = outbound_refusal(consent, request_.url.endpoint, address, request_.url.uses_tls)) {
      refusal = std::move(why);
      continue;
    }
    failure = connect(address);
    if (!failure) return;
  }
  if (!failure && refusal) fail(Kind::not_allowed, "may not be called: " + *refusal);
  fail(Kind::unreachable, "cannot be reached: " + failure.value_or("it has no address"));
}

template <class Operation>
int OutboundConnection::complete(Operation operation) {
  while (true) {
    ::ERR_clear_error();
    const int result = operation();
    if (result > 0) return result;
    const int need = ::SSL_get_error(session_.get(), result);
    if (need == SSL_ERROR_ZERO_RETURN) return 0;
    if (need != SSL_ERROR_WANT_READ && need != SSL_ERROR_WANT_WRITE) return -1;
    wait_for_server(need == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT);
  }
}

// In TLS 1.3 the verdict on a client's certificate comes after its request has left, which is then not read.
void OutboundConnection::fail_if_rejected() {
  if (has_heard_ || !reason_is_about_our_certificate(ERR_GET_REASON(::ERR_peek_last_error()))) return;
  may_have_started_ = false;
  fail(Kind::rejected, "refused our certificate, or wants one: " + last_tls_error());
}

void OutboundConnection::start_tls(SSL_CTX* context) {
  session_ = openssl::own(::SSL_new(context), "start a TLS session");
  SSL* session = session_.get();
  openssl::require(::SSL_set_fd(session, socket_.get()), "start a TLS session");
  std::string host = request_.url.endpoint.host;
  if (is_address(request_.url.endpoint)) {
    openssl::require(::X509_VERIFY_PARAM_set1_ip_asc(::SSL_get0_param(session), host.c_str()),
                     "name the server");
  } else {
    openssl::require(::SSL_set1_host(session, host.c_str()), "name the server");
    openssl::require(
        ::SSL_ctrl(session, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, host.data()),
        "name the server");
  }
  if (complete([&] { return ::SSL_connect(session); }) > 0) return;

  if (const long verdict = ::SSL_get_verify_result(session); verdict != X509_V_OK) {
    fail(Kind::untrusted, fmt::format("has a certificate that cannot be trusted: {}",
                                      ::X509_verify_cert_error_string(verdict)));
  }
  fail_if_rejected();
  fail(Kind::unreachable, "did not complete a handshake of TLS 1.2 or newer: " + last_tls_error());
}

void OutboundConnection::send(std::string_view bytes) {
  while (!bytes.empty()) {
    check_time();
    may_have_started_ = true;
    const std::size_t size = std::min(bytes.size(), kPieceBytes);
    const ssize_t sent =
        session_ ? complete([&] { return ::SSL_write(session_.get(), bytes.data(), static_cast<int>(size)); })
                 : ::send(socket_.get(), bytes.data(), size, MSG_NOSIGNAL);
    if (sent > 0) {
      bytes.remove_prefix(static_cast<std::size_t>(sent));
    } else if (!session_ && errno == EAGAIN) {
      wait_for_server(POLLOUT);
    } else {
      return;
    }
  }
}

bool OutboundConnection::receive(std::string& buffer) {
  check_time();  // A server that never pauses would otherwise outlast the deadline.
  std::array<char, kPieceBytes> piece{};
  ssize_t size = 0;
  if (session_) {
    size = complete([&] { return ::SSL_read(session_.get(), piece.data(), static_cast<int>(piece.size())); });
    if (size < 0) fail_if_rejected();
  } else {
    while ((size = ::recv(socket_.get(), piece.data(), piece.size(), 0)) < 0 && errno == EAGAIN)
      wait_for_server(POLLIN);
  }
  if (size < 0)
    fail(Kind::broken, has_heard_ ? "broke off its reply" : "closed the connection without a reply");
  buffer.append(piece.data(), static_cast<std::size_t>(size));
  has_heard_ = has_heard_ || size > 0;
  return size > 0;
}

}  // namespace trimus::http
