#include "shared/http/request_stream.h"

#include <poll.h>

#include <algorithm>

namespace trimus::http {

bool RequestStream::wait_readable() const { return is_readable() || socket_.wait_for(POLLIN, deadline_); }

// The end of input is a failure, or the library would take part of a line for the whole.
ssize_t RequestStream::receive(std::span<char> buffer) {
  const ssize_t size = is_overdue() ? 0 : socket_.receive(buffer, deadline_);
  return size > 0 ? size : -1;
}

ssize_t RequestStream::read(char* data, size_t size) {
  if (unread_.empty()) {
    if (size >= buffer_.size()) return receive({data, size});
    const ssize_t received = receive(buffer_);
    if (received < 0) return -1;
    unread_ = {buffer_.data(), static_cast<size_t>(received)};
  }
  const size_t count = unread_.copy(data, size);
  unread_.remove_prefix(count);
  return static_cast<ssize_t>(count);
}

ssize_t RequestStream::write(const char* data, size_t size) {
  if (size == 0) return 0;
  const ssize_t sent = socket_.send_some({data, size}, Clock::now() + kWriteTimeout);
  return sent > 0 ? sent : -1;
}

}  // namespace trimus::http
