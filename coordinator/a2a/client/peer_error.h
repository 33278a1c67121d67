#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace trimus::coordinator {

// A call to a peer gave nothing that can be used. The message is printable, holds no credential, and reads
// on from the peer's name and a colon.
class PeerError : public std::runtime_error {
 public:
  enum class Retry {
    never,
    safe,    // It may work later, and the peer has not acted on this call.
    unsafe,  // It may work later, but the peer may have acted on this call.
  };

  // `reason` is one of trimus::reason.
  PeerError(const char* reason, Retry retry, const std::string& message)
      : std::runtime_error(message), reason_(reason), retry_(retry) {}

  const char* reason() const { return reason_; }
  Retry retry() const { return retry_; }

 private:
  const char* reason_;
  Retry retry_;
};

// The peer broke the protocol. `complaint` may hold its text.
PeerError bad_reply(std::string_view complaint);

// What an HTTP status other than 2xx means. `words` are the peer's, or empty.
PeerError error_of_status(int status, std::string_view words);

// Only within a handler. Gives the a2a::Error, http::Error or InvalidInput in flight as a PeerError, and
// throws any other exception on.
PeerError current_peer_error();

}  // namespace trimus::coordinator
