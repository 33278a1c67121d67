#include "coordinator/http/server/incoming_request.h"

#include <fmt/core.h>

#include "coordinator/http/server/heap.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::http {
namespace {

constexpr std::chrono::seconds kReadTimeout{60};
// Larger bodies take their turn within their caller's share, or they could fill memory.
constexpr std::size_t kSmallBodyBytes = 64 * kKiB;
constexpr std::size_t kWorthTrimming = 16 * kMiB;

// Both are for the process, whatever its listeners. They are apart so that a request which holds the first
// and waits for the second never waits for one that needs the first. A floor has room for a worker's report.
CallerShares& body_shares() {
  static CallerShares shares(128 * kMiB, 256 * kMiB, 4 * kMiB);
  return shares;
}

CallerShares& memory_shares() {
  static CallerShares shares(128 * kMiB, 384 * kMiB, 16 * kMiB);
  return shares;
}

Error too_large(std::size_t limit, std::string_view which = {}) {
  return {413, "too_large",
          fmt::format("the request body is over the limit of {}{}", format_size(limit), which)};
}

}  // namespace

Error ServerConnection::too_slow() const {
  return {
      408, "too_slow",
      fmt::format("a request has {} to arrive before it is authenticated (limits.unauthenticated_seconds)",
                  format_duration(unauthenticated_limits.timeout))};
}

std::optional<Error> ServerConnection::fault_of_head() const {
  const std::optional<HeadMeter>& head = stream.unfinished_head();
  if (!head || !head->has_begun()) return std::nullopt;
  if (!head->excess().empty())
    return Error(431, "too_large", fmt::format("the request's head is over the limit of {}", head->excess()));
  return stream.is_overdue() ? std::optional(too_slow()) : std::nullopt;
}

std::string IncomingRequest::header(const std::string& name) const {
  return to_lower(name) == "content-type" ? connection_.content_type : head_.get_header_value(name);
}

std::optional<std::string> IncomingRequest::bearer_token() const {
  const std::string credentials = header("Authorization");
  if (!to_lower(credentials).starts_with("bearer ")) return std::nullopt;
  return std::string(trim(std::string_view(credentials).substr(7)));
}

const std::optional<ClientCertificate>& IncomingRequest::client_certificate() const {
  return connection_.stream.client_certificate();
}

void IncomingRequest::mark_authenticated(const std::string& caller) {
  if (!connection_.place) connection_.admit(caller);
  caller_ = connection_.caller = caller;
}

void IncomingRequest::require_small_body_if_unauthenticated() const {
  if (caller_) return;
  if (is_chunked())
    throw Error(411, "invalid_request",
                "a request that is not authenticated needs a Content-Length, not chunks");
  if (const std::size_t limit = connection_.unauthenticated_limits.body_bytes; declared_length() > limit)
    throw too_large(limit, " before authentication (limits.unauthenticated_body_size)");
}

std::string IncomingRequest::read_body(std::size_t max_bytes) {
  if (reader_ == nullptr || !has_unread_body()) return {};
  require_small_body_if_unauthenticated();
  if (declared_length() > max_bytes) throw too_large(max_bytes);

  std::string body;
  if (!is_chunked() && !make_room(body, declared_length())) throw no_room_in_memory();
  const auto allow_more_time = [this] {
    if (caller_) connection_.stream.set_deadline(Clock::now() + kReadTimeout);
  };
  allow_more_time();
  std::optional<Error> refusal;
  body_was_read_ = (*reader_)([&](const char* data, std::size_t size) {
    if (size > max_bytes - body.size()) {
      refusal = too_large(max_bytes);
    } else if (body.size() + size > kSmallBodyBytes && !make_room(body, max_bytes)) {
      refusal = no_room_in_memory();
    } else {
      body.append(data, size);
    }
    allow_more_time();
    return !refusal;
  });
  if (refusal) throw Error(*refusal);
  if (!body_was_read_) throw unfinished_body();
  // Chunks took room for the most that could come, and the handler may now wait for hours.
  if (room_) room_->keep_at_most(body.size());
  return body;
}

bool IncomingRequest::make_room(std::string& body, std::size_t bytes) {
  if (!caller_ || room_ || bytes <= kSmallBodyBytes) return true;
  room_ = body_shares().take(*caller_, bytes, Clock::now() + kReadTimeout);
  if (room_) body.reserve(bytes);  // Growing would need up to three times as much.
  return room_ != nullptr;
}

Error no_room_in_memory() {
  return {503, "unavailable",
          "too many large requests or replies are under way, of this caller or of all together; try again"};
}

void IncomingRequest::reserve_memory(std::size_t bytes) {
  if (bytes <= kSmallBodyBytes) return;
  // All who have not authenticated count as one caller.
  memory_ = memory_shares().take(caller_.value_or(""), bytes, Clock::now() + kReadTimeout);
  if (!memory_) throw no_room_in_memory();
  memory_bytes_ = bytes;
}

void IncomingRequest::give_back_memory() {
  if (std::exchange(memory_bytes_, 0) > kWorthTrimming) return_free_memory();
  memory_.reset();
  room_.reset();
}

Error IncomingRequest::unfinished_body() const {
  if (!connection_.stream.is_overdue())
    return {400, "invalid_request", "the request body is cut short, badly framed or compressed"};
  if (!caller_) return connection_.too_slow();
  return {408, "too_slow", "nothing of the request body arrived for " + format_duration(kReadTimeout)};
}

}  // namespace trimus::http
