#include "worker/broker/run_stream.h"

#include <fmt/core.h>
#include <poll.h>

#include "shared/os/io.h"
#include "shared/text/units.h"

namespace trimus::worker {
namespace {

using namespace std::chrono_literals;

constexpr auto kWriteTimeout = 60s;
constexpr auto kLingerTime = 2s;
constexpr std::size_t kLingerBytes = 64 * kMiB;

}  // namespace

void RunStream::allow(std::size_t bytes, Clock::duration time) {
  allowance_ = bytes;
  deadline_ = Clock::now() + time;
}

bool RunStream::has_left() const {
  pollfd watched{.fd = socket_, .events = POLLRDHUP};
  return ::poll(&watched, 1, 0) > 0;
}

bool RunStream::begin_reply(int status, const HeaderList& headers) {
  has_replied_ = true;
  std::string head = fmt::format("HTTP/1.1 {} {}\r\nconnection: close\r\ntransfer-encoding: chunked\r\n",
                                 status, httplib::status_message(status));
  for (const auto& [name, value] : headers) head.append(name).append(": ").append(value).append("\r\n");
  return send(head + "\r\n");
}

bool RunStream::send_body(std::string_view bytes) {
  if (bytes.empty()) return !is_broken_;
  return send(fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes));
}

bool RunStream::end_reply() { return send("0\r\n\r\n"); }

void RunStream::close_gently() {
  ::shutdown(socket_, SHUT_WR);
  allow(kLingerBytes, kLingerTime);
  while (fill()) {
  }
}

bool RunStream::wait_readable() const { return is_readable() || wait_for(POLLIN, deadline_); }

ssize_t RunStream::read(char* data, size_t size) {
  if (is_taken_ || (unread_.empty() && !fill())) return -1;
  const std::size_t count = unread_.copy(data, size);
  unread_.remove_prefix(count);
  return static_cast<ssize_t>(count);
}

ssize_t RunStream::write(const char* data, size_t size) {
  return !is_taken_ && send({data, size}) ? static_cast<ssize_t>(size) : -1;
}

bool RunStream::wait_for(short events, Deadline deadline) const {
  std::array<pollfd, 2> watched{{{.fd = closing_fd_, .events = POLLIN}, {.fd = socket_, .events = events}}};
  while (Clock::now() < deadline) {
    const int ready = ::poll(watched.data(), watched.size(), poll_timeout(deadline));
    if (ready > 0) return watched[0].revents == 0;
    if (ready < 0 && errno != EINTR) break;
  }
  return false;
}

bool RunStream::fill() {
  while (allowance_ > 0 && wait_for(POLLIN, deadline_)) {
    const ssize_t count = ::recv(socket_, buffer_.data(), std::min(buffer_.size(), allowance_), 0);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) continue;
    if (count <= 0) break;
    unread_ = {buffer_.data(), static_cast<std::size_t>(count)};
    allowance_ -= unread_.size();
    return true;
  }
  return false;
}

bool RunStream::send(std::string_view bytes) {
  const Deadline deadline = Clock::now() + kWriteTimeout;
  while (!bytes.empty() && !is_broken_) {
    const ssize_t count = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else {
      is_broken_ = (errno != EAGAIN && errno != EINTR) || !wait_for(POLLOUT, deadline);
    }
  }
  return !is_broken_;
}

}  // namespace trimus::worker
