#include "shared/os/io.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <limits>
#include <vector>

#include "shared/base/invalid_input.h"
#include "shared/os/system_error.h"
#include "shared/text/units.h"

namespace trimus {

Pipe make_pipe() {
  std::array<int, 2> ends{};
  checked(::pipe2(ends.data(), O_CLOEXEC), "create a pipe");
  return {UniqueFd(ends[0]), UniqueFd(ends[1])};
}

void set_nonblocking(int fd) {
  const int flags = checked(::fcntl(fd, F_GETFL), "read a descriptor's flags");
  checked(::fcntl(fd, F_SETFL, flags | O_NONBLOCK), "make a descriptor non-blocking");
}

std::optional<std::size_t> read_some(int fd, std::span<char> buffer) {
  while (true) {
    const ssize_t count = ::read(fd, buffer.data(), buffer.size());
    if (count >= 0) return static_cast<std::size_t>(count);
    if (errno == EAGAIN) return std::nullopt;
    if (errno != EINTR) throw_errno("read");
  }
}

std::string read_all(int fd, std::size_t max_bytes, std::string_view what) {
  std::string content;
  std::array<char, 16 * kKiB> buffer;
  while (true) {
    const auto count = read_some(fd, buffer);
    if (!count) {
      wait_readable({fd});
      continue;
    }
    if (*count == 0) return content;
    if (*count > max_bytes - content.size()) {
      throw InvalidInput(std::string(what) + " is larger than the limit of " + format_size(max_bytes));
    }
    content.append(buffer.data(), *count);
  }
}

void write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno == EAGAIN) {
      pollfd room{.fd = fd, .events = POLLOUT};
      ::poll(&room, 1, -1);
    } else if (errno != EINTR) {
      throw_errno("write");
    }
  }
}

int poll_timeout(Deadline deadline) {
  if (deadline == Deadline::max()) return -1;
  const Deadline now = Clock::now();
  if (deadline <= now) return 0;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - now).count();
  return static_cast<int>(std::min<std::int64_t>(left, std::numeric_limits<int>::max()));
}

std::optional<int> wait_readable(std::initializer_list<int> fds, Deadline deadline) {
  std::vector<pollfd> watched;
  for (const int fd : fds) watched.push_back({.fd = fd, .events = POLLIN});
  while (true) {
    const int ready = ::poll(watched.data(), watched.size(), poll_timeout(deadline));
    if (ready < 0 && errno != EINTR) throw_errno("poll");
    for (const pollfd& entry : watched) {
      if (entry.revents != 0) return entry.fd;
    }
    if (ready == 0 && Clock::now() >= deadline) return std::nullopt;
  }
}

EventFd::EventFd() : fd_(checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an eventfd")) {}

void EventFd::set() const noexcept { ::eventfd_write(fd(), 1); }

void EventFd::clear() const noexcept {
  eventfd_t count = 0;
  ::eventfd_read(fd(), &count);
}

}  // namespace trimus
