#include "coordinator/http/outbound/relay.h"

#include <array>

#include "shared/http/loopback.h"
#include "shared/http/socket.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::http {
namespace {

using namespace std::chrono_literals;

constexpr auto kHeadTimeout = 10s;
constexpr std::size_t kLargestHead = 64 * kKiB;
constexpr auto kServerTimeout = 20s;
constexpr Acceptor::Limits kLimits{.connections = 256, .unauthenticated = 64};

using Buffer = std::array<char, 16 * kKiB>;  // A whole TLS record, so that none of it waits unseen by poll.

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

// Until either side closes.
void carry_bytes(int browser, Socket& server, std::string_view from_browser) {
  Buffer buffer;
  while (server.send_all(std::exchange(from_browser, {}), Clock::now() + kServerTimeout)) {
    if (wait_readable({browser, server.fd()}) == browser) {
      const std::optional<std::size_t> size = read_some(browser, buffer);
      if (size == 0U) return;
      from_browser = {buffer.data(), size.value_or(0)};
    } else if (const ssize_t size = server.receive(buffer, Deadline::min()); size > 0) {
      write_all(browser, {buffer.data(), static_cast<std::size_t>(size)});
    } else if (size != Socket::kWaitEnded) {
      return;
    }
  }
}

}  // namespace

Relay::Relay(const Endpoint& listen, const Url& server, const std::string& trusted_pem,
             const std::vector<Url>& fallbacks)
    : host_(require_loopback(listen).host),
      servers_{server},
      options_{.tls = openssl::client_context(), .handshake_timeout = kServerTimeout},
      acceptor_({host_, listen.port}, kLimits) {
  servers_.insert(servers_.end(), fallbacks.begin(), fallbacks.end());
  openssl::restrict_trust(options_.tls.get(), trusted_pem);
  acceptor_.start([this](int browser, const std::function<void()>& admit) {
    try {
      serve(browser, admit);
    } catch (const std::system_error&) {
      // Ignored: the browser has left, as it does whenever a tab closes.
    }
  });
}

std::string Relay::origin() const {
  return Url{.endpoint = {host_, acceptor_.port()}, .uses_tls = false}.origin();
}

void Relay::serve(int browser, const std::function<void()>& admit) {
  const std::optional<std::string> opening = read_opening(browser);
  if (!opening) return;
  try {
    if (!is_addressed_to_loopback(*opening))
      throw Error(421, "wrong_host", "use the link that `trimus console` printed");
    const std::unique_ptr<Socket> server = connect();
    admit();
    carry_bytes(browser, *server, *opening);
  } catch (const Error& refusal) {
    write_all(browser, refusal.whole_reply());
  }
}

std::unique_ptr<Socket> Relay::connect() {
  const std::size_t first = in_use_;
  for (std::size_t tried = 1;; ++tried) {
    const Url& url = servers_.at((first + tried - 1) % servers_.size());
    try {
      return dial(url, options_);
    } catch (const Unreachable& error) {
      if (tried == servers_.size()) throw Error(502, "unavailable", error.describe(url.str()));
      in_use_ = (first + tried) % servers_.size();
    }
  }
}

}  // namespace trimus::http
