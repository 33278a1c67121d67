#pragma once

#include <list>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "shared/net/ip_address.h"
#include "shared/os/io.h"

namespace trimus::worker {

// A web server on this host that remembers what it was asked. It owns one thread, and any thread may call it.
class Decoy {
 public:
  static constexpr std::string_view kReply = "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\ndecoy";

  // Listens on a free port, and calls itself there. Throws std::runtime_error unless it hears that call.
  explicit Decoy(const IpAddress& address);

  const SocketAddress& address() const { return address_; }
  // True before the caller of a request with this text is answered.
  bool saw(std::string_view text) const;

  // A request that `saw(mark)` will know.
  static std::string request(std::string_view host, std::string_view mark);

 private:
  struct Visitor {
    UniqueFd socket;
    std::string request;
  };

  void serve();
  bool is_done_with(Visitor& caller);
  void call_itself() const;

  UniqueFd listener_;
  SocketAddress address_;
  EventFd stopping_;
  mutable std::mutex mutex_;
  std::string heard_;  // Guarded by mutex_.
  std::jthread thread_;
};

}  // namespace trimus::worker
