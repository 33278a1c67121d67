#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

// What the checks of a client's TLS and HTTP have in common. Nothing here does I/O.
namespace trimus::worker {

// The most that is held back for one TLS hello or HTTP request head.
inline constexpr std::size_t kMaxHeldBytes = std::size_t{128} * 1024;

// Thrown when it is not certain which host a server would take the bytes to name.
class UnreadableRequest : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Given each host that the client names. It throws to refuse.
using HostCheck = std::function<void(std::string_view host)>;

// Removes and returns up to `count` bytes from the front.
inline std::string_view take_front(std::string_view& bytes, std::size_t count) {
  const std::string_view front = bytes.substr(0, count);
  bytes.remove_prefix(front.size());
  return front;
}

// Removes and returns the bytes up to and with the first line feed, or all of them.
inline std::string_view take_line(std::string_view& bytes) {
  const std::size_t end = bytes.find('\n');
  return take_front(bytes, end == std::string_view::npos ? end : end + 1);
}

// Removes and returns an HTTP head, with its empty line, if all of it is there.
inline std::optional<std::string> take_head(std::string& bytes) {
  constexpr std::string_view kEnd = "\r\n\r\n";
  const std::size_t end = bytes.find(kEnd);
  if (end == std::string::npos) return std::nullopt;
  std::string head = bytes.substr(0, end + kEnd.size());
  bytes.erase(0, head.size());
  return head;
}

}  // namespace trimus::worker
