#pragma once

#include <chrono>
#include <cstdint>
#include <stop_token>
#include <string>

#include "coordinator/a2a/client/peer_access.h"
#include "coordinator/a2a/client/peer_error.h"
#include "shared/base/invalid_input.h"
#include "shared/json/json.h"
#include "shared/text/units.h"

// Every request of a delegation goes through here, so this is the one place that attaches credentials.
namespace trimus::coordinator {

inline constexpr std::size_t kMaxPeerReplyBytes = 32 * kMiB;  // Of one JSON reply or event.

struct PeerRequest {
  std::string method = "GET";
  http::Url url;
  std::string body;
  std::string content_type = "application/json";
  std::string accept = "application/json";
  std::chrono::seconds timeout{300};
  std::chrono::seconds idle_timeout{60};
  std::uint64_t max_reply_bytes = kMaxPeerReplyBytes;
};

// Hands a 2xx reply to `receiver`. Any other is thrown: as a2a::Error if it names one, else as PeerError.
// The credentials go along only if the URL has the peer's own origin.
void call_peer(const PeerAccessSource& source, PeerRequest request, const http::ReplyReceiver& receiver,
               const std::stop_token& stop);
Json call_peer_for_json(const PeerAccessSource& source, PeerRequest request, const std::stop_token& stop);

// Throws the value of `error` in a reply, as call_peer would.
[[noreturn]] void throw_peer_refusal(const Json& error);

// Runs `read` on something that the peer sent. Its InvalidInput becomes `peer_bad_reply`.
template <class Read>
auto read_from_peer(Read&& read) {
  try {
    return read();
  } catch (const InvalidInput& error) {
    throw bad_reply(error.what());
  }
}

}  // namespace trimus::coordinator
