#include "worker/egress/proxy_tunnel.h"

#include <charconv>
#include <system_error>

#include "worker/egress/sockets.h"
#include "worker/egress/stream_check.h"

namespace trimus::worker {

std::optional<int> http_status_of(std::string_view reply) {
  constexpr std::size_t kStatusAt = std::string_view("HTTP/1.1 ").size();
  constexpr std::size_t kStatusDigits = 3;
  if (!reply.starts_with("HTTP/1.") || reply.size() < kStatusAt + kStatusDigits) return std::nullopt;
  const char* digits = reply.data() + kStatusAt;
  int status = 0;
  std::from_chars(digits, digits + kStatusDigits, status);
  return status >= 100 ? std::optional(status) : std::nullopt;
}

ProxyTunnel::ProxyTunnel(GatewayLoop& loop, AsyncFd& socket, std::string request,
                         std::function<void(Answer)> done)
    : loop_(loop), socket_(socket), unsent_(std::move(request)), done_(std::move(done)) {
  socket_.when_writable([this] { step(); });
}

void ProxyTunnel::step() {
  std::optional<Answer> answer;
  try {
    answer = exchange();
  } catch (const std::system_error&) {
    answer.emplace();
  }
  if (answer) return done_(std::move(*answer));
  if (unsent_.empty()) return socket_.when_readable([this] { step(); });
  socket_.when_writable([this] { step(); });
}

std::optional<ProxyTunnel::Answer> ProxyTunnel::exchange() {
  if (!unsent_.empty()) {
    unsent_ = std::string(send_some(socket_.get(), unsent_));
    return std::nullopt;
  }
  const std::optional<std::string_view> bytes = receive(socket_.get(), loop_.scratch());
  if (!bytes) return std::nullopt;
  received_ += *bytes;
  for (auto head = take_head(received_); head; head = take_head(received_)) {
    const int status = http_status_of(*head).value_or(0);
    if (status / 100 != 1) return Answer{status, std::move(received_)};
  }
  if (bytes->empty() || received_.size() > kMaxHeldBytes) return Answer{};
  return std::nullopt;
}

}  // namespace trimus::worker
