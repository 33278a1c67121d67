#pragma once

#include "coordinator/store/writer.h"
#include "shared/os/io.h"

namespace trimus::coordinator {

// The thread that catches up as soon as another coordinator has committed, and again after a lost connection.
class EventListener {
 public:
  // `writer` and `failures` must outlive it.
  EventListener(std::unique_ptr<Connection> connection, Writer& writer, std::atomic<std::uint64_t>& failures);
  ~EventListener();

 private:
  void listen();

  const std::unique_ptr<Connection> connection_;
  Writer& writer_;
  std::atomic<std::uint64_t>& failures_;
  const EventFd closing_;
  std::thread thread_;
};

}  // namespace trimus::coordinator
