#include "worker/broker/run_stream.h"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>

namespace trimus::worker {

void RunStream::allow(std::size_t bytes, Clock::duration time) {
  allowance_ = bytes;
  set_deadline(Clock::now() + time);
}

bool RunStream::has_left() const {
  pollfd watched{.fd = socket(), .events = POLLRDHUP};
  return ::poll(&watched, 1, 0) > 0;
}

bool RunStream::stays_until(Deadline deadline) const {
  return Clock::now() >= deadline || (!socket_.wait_for(POLLRDHUP, deadline) && Clock::now() >= deadline);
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

ssize_t RunStream::read(char* data, size_t size) {
  if (is_taken_ || allowance_ == 0) return -1;
  const ssize_t count = RequestStream::read(data, std::min(size, allowance_));
  if (count > 0) allowance_ -= static_cast<std::size_t>(count);
  return count;
}

ssize_t RunStream::write(const char* data, size_t size) {
  return !is_taken_ && send({data, size}) ? static_cast<ssize_t>(size) : -1;
}

bool RunStream::send(std::string_view bytes) {
  is_broken_ = is_broken_ || !socket_.send_all(bytes, Clock::now() + kWriteTimeout);
  return !is_broken_;
}

}  // namespace trimus::worker
