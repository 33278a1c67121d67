#include "worker/doctor/decoy.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <system_error>
#include <vector>

#include "shared/log/log.h"
#include "shared/os/system_error.h"
#include "worker/egress/sockets.h"

namespace trimus::worker {
namespace {

// Any local program can call a decoy, for the moment that it exists.
constexpr std::size_t kMostCallers = 64;
constexpr std::size_t kLongestRequest = 1024;
constexpr std::size_t kMostHeard = kMostCallers * 16 * kLongestRequest;
constexpr std::chrono::seconds kDecoyTimeout{60};

}  // namespace

Decoy::Decoy(const IpAddress& address)
    : listener_(serving_socket(SOCK_STREAM, {address, 0})), address_(local_address(listener_.get())) {
  thread_ = std::jthread([this](const std::stop_token& stop) {
    const std::stop_callback wake(stop, [this] { stopping_.set(); });
    try {
      serve();
    } catch (const std::exception& error) {
      log::warn("a decoy has stopped: {}", error.what());
    }
  });
  call_itself();
}

bool Decoy::saw(std::string_view text) const {
  const std::lock_guard lock(mutex_);
  return heard_.find(text) != std::string::npos;
}

std::string Decoy::request(std::string_view host, std::string_view mark) {
  return fmt::format("GET /{} HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n\r\n", mark, host);
}

void Decoy::call_itself() const {
  const Deadline deadline = Clock::now() + kDecoyTimeout;
  const UniqueFd socket = start_connecting(address_);
  pollfd connected{socket.get(), POLLOUT};
  if (TEMP_FAILURE_RETRY(::poll(&connected, 1, poll_timeout(deadline))) > 0) {
    finish_connecting(socket.get());
    send_some(socket.get(), request("localhost", "control"));
    wait_readable({socket.get()}, deadline);
  }
  if (!saw("/control")) throw std::runtime_error("this host cannot reach its own decoy at " + address_.str());
}

void Decoy::serve() {
  std::list<Visitor> callers;
  while (!stopping_.is_set()) {
    std::vector<pollfd> watched{{stopping_.fd(), POLLIN}, {listener_.get(), POLLIN}};
    for (const Visitor& caller : callers) watched.push_back({caller.socket.get(), POLLIN});
    checked(TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), -1)), "wait for a decoy's callers");
    if (UniqueFd socket{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)}) {
      callers.push_back({std::move(socket)});
      if (callers.size() > kMostCallers) callers.pop_front();
    }
    callers.remove_if([this](Visitor& caller) { return is_done_with(caller); });
  }
}

bool Decoy::is_done_with(Visitor& caller) {
  try {
    std::array<char, kLongestRequest> buffer{};
    const auto bytes = receive(caller.socket.get(), buffer);
    if (!bytes) return false;
    caller.request += *bytes;
    const bool is_whole = bytes->empty() || caller.request.ends_with("\r\n\r\n");
    if (!is_whole && caller.request.size() < kLongestRequest) return false;
    {
      const std::lock_guard lock(mutex_);
      if (heard_.size() > kMostHeard) heard_.clear();
      heard_ += caller.request;
    }
    send_some(caller.socket.get(), kReply);
  } catch (const std::system_error&) {
    // Ignored: the caller has gone.
  }
  return true;
}

}  // namespace trimus::worker
