#pragma once

#include <cstdint>
#include <string>

#include "shared/http/error.h"
#include "shared/protocol/messages.h"

// The API's error codes, each with its status. InvalidInput is the 400.
namespace trimus::coordinator {

inline http::Error unauthenticated(const std::string& message) { return {401, "unauthenticated", message}; }
inline http::Error forbidden(const std::string& message) { return {403, "forbidden", message}; }
inline http::Error not_found(const std::string& message) { return {404, "not_found", message}; }
inline http::Error conflict(const std::string& message) { return {409, "conflict", message}; }
inline http::Error limit_reached(const std::string& message) { return {429, "limit_reached", message}; }
inline http::Error unavailable(const std::string& message) { return {503, "unavailable", message}; }
inline http::Error stopping() { return unavailable("the coordinator is stopping; try again"); }

inline http::Error worker_revoked() { return {401, protocol::code::kWorkerRevoked, "it was revoked"}; }
inline http::Error session_replaced() {
  return {409, protocol::code::kSessionReplaced,
          "identity conflict: another process has connected with this worker's certificate, and each host "
          "must join by itself"};
}

// Nothing if `parse` refuses the text.
template <class Value>
std::optional<Value> try_parse(Value (*parse)(std::string_view), std::string_view text) {
  try {
    return parse(text);
  } catch (const InvalidInput&) {
    return std::nullopt;
  }
}

// Before the rest of a message is read, since another version may spell that differently.
inline void require_same_protocol(std::uint64_t workers) {
  if (workers == protocol::kVersion) return;
  throw http::Error(400, protocol::code::kProtocolMismatch,
                    protocol::describe_mismatch(workers, protocol::kVersion));
}

}  // namespace trimus::coordinator
