#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "shared/os/unique_fd.h"
#include "worker/isolation/init/protocol/messages.h"

namespace trimus::worker {

// The worker's end of its talk with a container's init, inside the engine's attach stream. An image could
// put a program of its own in the init's place, so what arrives is bounded and decides nothing beyond its
// run.
class Attachment {
 public:
  struct Frame {
    init::FrameKind kind;
    std::string payload;
  };

  explicit Attachment(UniqueFd socket) : socket_(std::move(socket)) {}

  // Any thread may send. A failure shows as the end of the stream.
  void send(init::FrameKind kind, std::string_view payload = {});

  // One thread at a time calls the rest.
  int fd() const { return socket_.get(); }
  // Reads what there is, when fd() is readable. False if the stream has ended or makes no sense.
  bool receive();
  std::optional<Frame> next();
  // The start of the container's own stderr, which the task does not have, on one line.
  std::string complaints() const;

 private:
  UniqueFd socket_;
  std::mutex sending_;
  std::string engine_bytes_;
  std::string init_bytes_;
  std::string complaints_;
};

}  // namespace trimus::worker
