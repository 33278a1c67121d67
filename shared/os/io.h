#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "shared/os/unique_fd.h"
#include "shared/time/clock.h"

// Descriptor I/O. All of it retries on EINTR and throws std::system_error.
namespace trimus {

struct Pipe {
  UniqueFd read;
  UniqueFd write;
};
Pipe make_pipe();

void set_nonblocking(int fd);

// Returns 0 at the end of input, and nothing if a non-blocking descriptor has no data now.
std::optional<std::size_t> read_some(int fd, std::span<char> buffer);

// Reads to the end of input. Throws InvalidInput, naming `what`, past `max_bytes`.
std::string read_all(int fd, std::size_t max_bytes, std::string_view what);

// Waits for room if the descriptor is non-blocking.
void write_all(int fd, std::string_view bytes);

// Returns the first of `fds` that is readable or closed, or nothing at the deadline. Skips negative ones.
std::optional<int> wait_readable(std::initializer_list<int> fds, Deadline deadline = Deadline::max());

// A timeout for poll(2) that does not wake before the deadline.
int poll_timeout(Deadline deadline);

// A flag that poll(2) can wait for. Any thread may set it.
class EventFd {
 public:
  EventFd();
  void set() const noexcept;
  void clear() const noexcept;
  bool is_set() const { return wait_until(Deadline::min()); }
  bool wait_until(Deadline deadline) const { return wait_readable({fd()}, deadline).has_value(); }
  int fd() const { return fd_.get(); }

 private:
  UniqueFd fd_;
};

}  // namespace trimus
