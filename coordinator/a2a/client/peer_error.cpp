#include "coordinator/a2a/client/peer_error.h"

#include <fmt/core.h>

#include <algorithm>

#include "coordinator/a2a/wire/errors.h"
#include "shared/base/invalid_input.h"
#include "shared/http/error.h"
#include "shared/model/outcome.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

using Retry = PeerError::Retry;

constexpr std::size_t kLongestQuotation = 1000;

// It is cut between words, since the start of a token would not be known for one and redacted.
std::string quotation(std::string_view words) {
  if (words.size() >= kLongestQuotation)  // a2a::read_error has cut it to this very length.
    words = words.substr(0, std::min(words.find_last_of(" \"\n", kLongestQuotation), kLongestQuotation));
  return printable(trim(words));
}

PeerError error_of_fault(const a2a::Error& error) {
  const std::string words = error.what();
  if (const std::string mark = std::string(reason::kDelegationLoop) + ": "; words.starts_with(mark))
    return {reason::kDelegationLoop, Retry::never, quotation(words.substr(mark.size()))};
  switch (error.fault()) {
    case a2a::Fault::task_not_found:
      return {reason::kPeerLost, Retry::never, "it no longer knows the task: " + quotation(words)};
    case a2a::Fault::internal:
    case a2a::Fault::invalid_agent_response:
      return {reason::kPeerFailed, Retry::unsafe, "it reported an error of its own: " + quotation(words)};
    default:
      return {reason::kPeerRejected, Retry::never, "it refused: " + quotation(words)};
  }
}

}  // namespace

PeerError bad_reply(std::string_view complaint) {
  return {reason::kPeerBadReply, Retry::never, "its reply cannot be used: " + quotation(complaint)};
}

PeerError error_of_status(int status, std::string_view words) {
  const std::string answer =
      fmt::format("it answered HTTP {}{}{}", status, words.empty() ? "" : ": ", quotation(words));
  if (status == 401) return {reason::kPeerAuth, Retry::never, "it does not accept our credential; " + answer};
  if (status == 408 || status == 429) return {reason::kPeerUnreachable, Retry::safe, answer};
  // A proxy gives even a 503 for a request that it has passed on.
  if (status >= 500) return {reason::kPeerUnreachable, Retry::unsafe, answer};
  if (status >= 400) return {reason::kPeerRejected, Retry::never, answer};
  return {reason::kPeerBadReply, Retry::never,
          fmt::format("it answered HTTP {}, and redirects are not followed; add the peer with its final URL",
                      status)};
}

PeerError current_peer_error() {
  try {
    throw;
  } catch (const PeerError& error) {
    return error;
  } catch (const a2a::Error& error) {
    return error_of_fault(error);
  } catch (const http::Error& error) {
    return error_of_status(error.status(), error.what());
  } catch (const InvalidInput& error) {
    return {reason::kPeerRejected, Retry::never, "it refused: " + quotation(error.what())};
  }
}

}  // namespace trimus::coordinator
