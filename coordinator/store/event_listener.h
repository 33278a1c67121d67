#pragma once

#include "coordinator/store/writer.h"
#include "shared/os/io.h"

namespace trimus::coordinator {

// The thread that catches up as soon as another coordinator has committed, and again after a lost connection.
class NewsListener {
 public:
  // `writer` and `failures` must outlive it.
  NewsListener(std::unique_ptr<Connection> connection, Writer& writer, std::atomic<std::uint64_t>& failures);
  ~NewsListener();

 private:
  void listen();

  const std::unique_ptr<Connection> connection_;
  Writer& writer_;
  std::atomic<std::uint64_t>& failures_;
  const Event closing_;
  std::thread thread_;
};

}  // namespace trimus::coordinator
