#pragma once

#include "shared/http/error.h"
#include "shared/protocol/messages.h"

// Calls that use one part of protocol::Sync at a time.
namespace trimus::test {

inline protocol::Sync claiming(const SessionId& session, std::chrono::seconds wait = {}) {
  return {.session = session, .room = {{.slots = 1}}, .claims = true, .wait = wait};
}

inline protocol::Sync confirming(const SessionId& session, const RunId& run, const protocol::Offer& offer,
                                 protocol::PolicyVersions policies = {}) {
  return {.session = session, .policies = std::move(policies), .free_runs = {{offer.company, run, offer}}};
}

inline protocol::Sync beating(const SessionId& session, protocol::Heartbeat heartbeat = {},
                              protocol::PolicyVersions policies = {}, std::chrono::seconds wait = {}) {
  return {
      .session = session, .policies = std::move(policies), .heartbeat = std::move(heartbeat), .wait = wait};
}

inline std::optional<protocol::Offer> offer_in(const protocol::SyncReply& reply) {
  return reply.offers.empty() ? std::nullopt : std::optional(reply.offers.front());
}

// So that a test can treat a run that did not start as one more kind of refusal.
inline constexpr const char* kRunIsSpent = "spent";

inline protocol::Assignment assignment_in(const protocol::SyncReply& reply) {
  if (reply.starts.empty() && reply.spent.size() == 1) throw http::Error(409, kRunIsSpent, "no run started");
  return reply.starts.at(0).assignment;
}

}  // namespace trimus::test
