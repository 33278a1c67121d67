#include "coordinator/http/outbound/relay.h"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>

#include <array>
#include <atomic>
#include <nlohmann/json.hpp>

#include "shared/crypto/openssl.h"
#include "shared/http/acceptor.h"
#include "shared/http/error.h"
#include "shared/http/keepalive.h"
#include "shared/http/loopback.h"
#include "shared/http/web_url.h"
#include "shared/json/json.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::http {
namespace {

using namespace std::chrono_literals;

constexpr auto kHeadTimeout = 10s;
constexpr std::size_t kLargestHead = 64 * kKiB;
constexpr timeval kServerTimeout{.tv_sec = 20};
constexpr Acceptor::Limits kLimits{.connections = 256, .unauthenticated = 64};

using Buffer = std::array<char, 16 * kKiB>;

// At least the head of the first request, or nothing if none came.
std::optional<std::string> read_opening(int browser) {
  const Deadline deadline = Clock::now() + kHeadTimeout;
  std::string opening;
  Buffer buffer;
  while (opening.find("\r\n\r\n") == std::string::npos) {
    if (opening.size() > kLargestHead || !wait_readable({browser}, deadline)) return std::nullopt;
    const std::optional<std::size_t> size = read_some(browser, buffer);
    if (size == 0U) return std::nullopt;
    opening.append(buffer.data(), size.value_or(0));
  }
  return opening;
}

// A browser never uses one connection for two names, so the first request speaks for the rest.
bool is_addressed_to_loopback(std::string_view opening) {
  for (const std::string& line : split(opening.substr(0, opening.find("\r\n\r\n")), '\n')) {
    if (!to_lower(line).starts_with("host:")) continue;
    try {
      return is_loopback(Endpoint::parse(std::string_view(line).substr(5), 0).host);
    } catch (const InvalidInput&) {
      return false;
    }
  }
  return false;
}

void refuse(int browser, int status, std::string_view code, std::string_view message) {
  const std::string body = to_text({{"error", {{"code", code}, {"message", message}}}});
  write_all(browser, fmt::format("HTTP/1.1 {} Not Relayed\r\nContent-Type: application/json\r\n"
                                 "Content-Length: {}\r\nConnection: close\r\n\r\n{}",
                                 status, body.size(), body));
}

UniqueFd dial(const Url& url) {
  const addrinfo wanted{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(url.endpoint.host.c_str(), std::to_string(url.endpoint.port).c_str(),
                                      &wanted, &found)) {
    throw Unreachable(fmt::format("cannot reach {}: {}", url.str(), ::gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(found, ::freeaddrinfo);
  int error = 0;
  for (const addrinfo* address = found; address != nullptr; address = address->ai_next) {
    UniqueFd socket(::socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const int on = 1;
    ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
      ::setsockopt(socket.get(), SOL_SOCKET, option, &kServerTimeout, sizeof kServerTimeout);
    watch_for_silence(socket.get());
    if (::connect(socket.get(), address->ai_addr, address->ai_addrlen) == 0) return socket;
    error = errno;
  }
  throw Unreachable(fmt::format("cannot reach {}: {}", url.str(), std::generic_category().message(error)));
}

bool is_address(const std::string& host) {
  in6_addr address{};
  return ::inet_pton(AF_INET, host.c_str(), &address) == 1 ||
         ::inet_pton(AF_INET6, host.c_str(), &address) == 1;
}

// A verified connection to the server.
class Upstream {
 public:
  Upstream(SSL_CTX* context, const Url& url)
      : socket_(dial(url)), session_(openssl::own(::SSL_new(context), "start a TLS session")) {
    openssl::require(::SSL_set_fd(session_.get(), socket_.get()), "start a TLS session");
    openssl::require(::SSL_set1_host(session_.get(), url.endpoint.host.c_str()), "expect the server's name");
    // A balancer that passes TLS through chooses the server by this name.
    if (!is_address(url.endpoint.host) &&
        SSL_set_tlsext_host_name(session_.get(), url.endpoint.host.c_str()) != 1)
      throw Unreachable("cannot reach " + url.str() + ": TLS cannot carry its name");
    if (::SSL_connect(session_.get()) == 1) return;
    const long verdict = ::SSL_get_verify_result(session_.get());
    if (verdict == X509_V_OK) throw Unreachable("cannot reach " + url.str() + ": the TLS handshake failed");
    throw Untrusted(fmt::format("cannot trust {}: {}", url.str(), ::X509_verify_cert_error_string(verdict)));
  }

  bool send(std::string_view bytes) {
    return bytes.empty() || ::SSL_write(session_.get(), bytes.data(), static_cast<int>(bytes.size())) > 0;
  }

  // Until either side closes.
  void exchange_with(int browser) {
    Buffer buffer;
    for (;;) {
      if (::SSL_has_pending(session_.get()) != 1 && wait_readable({browser, socket_.get()}) == browser) {
        const std::optional<std::size_t> size = read_some(browser, buffer);
        if (size == 0U || !send({buffer.data(), size.value_or(0)})) return;
        continue;
      }
      ::ERR_clear_error();
      const int size = ::SSL_read(session_.get(), buffer.data(), static_cast<int>(buffer.size()));
      if (size > 0) {
        write_all(browser, {buffer.data(), static_cast<std::size_t>(size)});
      } else if (::SSL_get_error(session_.get(), size) != SSL_ERROR_WANT_READ) {
        return;
      }
    }
  }

 private:
  UniqueFd socket_;
  openssl::Owned<SSL> session_;
};

}  // namespace

class Relay::Implementation {
 public:
  Implementation(const Endpoint& listen, const Url& server, const std::string& trusted_pem,
                 const std::vector<Url>& fallbacks)
      : host_(listen.host),
        servers_{server},
        context_(openssl::own(::SSL_CTX_new(::TLS_client_method()), "set up TLS")),
        acceptor_(listen, kLimits) {
    servers_.insert(servers_.end(), fallbacks.begin(), fallbacks.end());
    openssl::restrict_trust(context_.get(), trusted_pem);
    ::SSL_CTX_set_verify(context_.get(), SSL_VERIFY_PEER, nullptr);
    // A record that holds no data must not leave a read waiting for one that does.
    SSL_CTX_clear_mode(context_.get(), SSL_MODE_AUTO_RETRY);
    acceptor_.start([this](int browser, const std::function<void()>& admit) {
      try {
        serve(browser, admit);
      } catch (const std::system_error&) {
        // Ignored: the browser has left, as it does whenever a tab closes.
      }
    });
  }

  std::string origin() const {
    return WebUrl{.uses_tls = false, .endpoint = {host_, acceptor_.port()}}.origin();
  }

 private:
  void serve(int browser, const std::function<void()>& admit) {
    const std::optional<std::string> opening = read_opening(browser);
    if (!opening) return;
    if (!is_addressed_to_loopback(*opening))
      return refuse(browser, 421, "wrong_host", "use the link that `trimus console` printed");
    try {
      Upstream upstream = connect();
      admit();
      if (upstream.send(*opening)) upstream.exchange_with(browser);
    } catch (const Unreachable& error) {
      refuse(browser, 502, "unavailable", error.what());
    }
  }

  Upstream connect() {
    const std::size_t first = in_use_;
    for (std::size_t tried = 1;; ++tried) {
      try {
        return {context_.get(), servers_.at((first + tried - 1) % servers_.size())};
      } catch (const Unreachable&) {
        if (tried == servers_.size()) throw;
        in_use_ = (first + tried) % servers_.size();
      }
    }
  }

  const std::string host_;
  std::vector<Url> servers_;
  std::atomic<std::size_t> in_use_ = 0;
  const openssl::Owned<SSL_CTX> context_;
  Acceptor acceptor_;  // Last, so that its threads end before the rest goes.
};

Relay::Relay(const Endpoint& listen, const Url& server, const std::string& trusted_pem,
             const std::vector<Url>& fallbacks)
    : implementation_(
          std::make_unique<Implementation>(require_loopback(listen), server, trusted_pem, fallbacks)) {}
Relay::~Relay() = default;

std::string Relay::origin() const { return implementation_->origin(); }

}  // namespace trimus::http
