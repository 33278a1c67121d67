#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <vector>

#include "shared/os/unique_fd.h"

// Fixed-size messages, with up to four descriptors, on a SOCK_SEQPACKET socket. The init links this too, so
// it uses no other library and reports failure by its result.
namespace trimus::worker {

namespace detail {
bool send_bytes(int channel, const void* bytes, std::size_t size, std::initializer_list<int> descriptors);
bool receive_bytes(int channel, void* bytes, std::size_t size, std::vector<UniqueFd>& descriptors);
}  // namespace detail

// Never blocks. False if the peer has gone or has stopped reading.
template <class Body>
bool send_message(int channel, const Body& body, std::initializer_list<int> descriptors = {}) {
  return detail::send_bytes(channel, &body, sizeof body, descriptors);
}

template <class Body>
struct Received {
  Body body{};
  std::vector<UniqueFd> descriptors;
};

// Blocks. Nothing if the peer has gone or sent something else.
template <class Body>
std::optional<Received<Body>> receive_message(int channel) {
  Received<Body> message;
  if (!detail::receive_bytes(channel, &message.body, sizeof(Body), message.descriptors)) return std::nullopt;
  return message;
}

}  // namespace trimus::worker
