// The calls of shared/protocol/messages.h that an enrolled worker makes.
#include <nlohmann/json.hpp>

#include "coordinator/api/fleet/routes.h"
#include "coordinator/model/refusals.h"
#include "coordinator/peering/peer_protocol.h"
#include "coordinator/store/peers.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;

// Room for a log of one-byte chunks to arrive in useful batches, and for a run's denials.
constexpr std::size_t kLargestReport = 16 * protocol::Report::kMaxLogBytes;
constexpr std::size_t kLargestHeartbeat = 8 * kMiB;
// Under the idle timeout of most proxies, however long the lease is.
constexpr Clock::duration kLongestHeartbeat = 40s;

std::optional<protocol::Offer> next_offer(const Call& call, const SessionId& session, Clock::duration wait) {
  Lifecycle& lifecycle = call.services.lifecycle;
  lifecycle.note_caller(call.worker().id, session, call.request.remote_address());
  return lifecycle.claim(call.worker().id, session, call.long_poll(wait), Clock::now());
}

http::Response hello(Call& call) {
  const Field body = call.body(kMiB);
  if (const std::uint64_t theirs = body.at("protocol").count(); theirs != protocol::kVersion) {
    const auto is_peer = [&](Snapshot& db) { return load_peer(db, call.worker().id).has_value(); };
    if (call.services.store.read(is_peer)) require_same_peer_protocol(theirs);
    require_same_protocol(theirs);
  }
  protocol::HelloReply reply = call.services.lifecycle.hello(call.worker(), protocol::Hello::read(body),
                                                             Clock::now(), call.request.remote_address());
  reply.time = wall_now();
  reply.renew_in =
      call.services.certificates.renew_in(call.request.client_certificate()->expires_at, *reply.time);
  return http::json_response(reply.to_json());
}

http::Response claim(Call& call) {
  const auto request = protocol::Claim::read(call.body());
  call.drop_body();
  return http::json_response(protocol::ClaimReply{next_offer(call, request.session, request.wait)}.to_json());
}

http::Response confirm(Call& call) {
  const auto request = protocol::Confirm::read(call.body());
  return http::json_response(call.services.lifecycle.confirm(call.worker(), request, Clock::now()).to_json());
}

http::Response report(Call& call) {
  auto request = protocol::Report::read(call.body(kLargestReport));
  const std::optional<SessionId> claimant = request.claimant;
  protocol::ReportReply reply =
      call.services.lifecycle.report(call.worker(), std::move(request), Clock::now());
  try {
    if (claimant) reply.offer = next_offer(call, *claimant, 0s);
  } catch (const http::Error&) {
    // Ignored: the report stands, and the worker's next claim meets the same refusal.
  }
  return http::json_response(reply.to_json());
}

http::Response heartbeat(Call& call) {
  const auto request = protocol::Heartbeat::read(call.body(kLargestHeartbeat));
  call.drop_body();
  call.services.lifecycle.note_caller(call.worker().id, request.session, call.request.remote_address());
  const Clock::duration lease = call.services.scheduler.terms().lease;
  const LongPoll poll = call.long_poll(std::min(lease / 3, kLongestHeartbeat));
  return http::json_response(
      call.services.lifecycle.heartbeat(call.worker(), request, poll, Clock::now()).to_json());
}

}  // namespace

std::vector<Route> worker_routes() {
  return {
      {"POST", protocol::Hello::kPath, Credential::worker_certificate, hello},
      {"POST", protocol::Claim::kPath, Credential::worker_certificate, claim},
      {"POST", protocol::Confirm::kPath, Credential::worker_certificate, confirm},
      {"POST", protocol::Report::kPath, Credential::worker_certificate, report},
      {"POST", protocol::Heartbeat::kPath, Credential::worker_certificate, heartbeat},
  };
}

}  // namespace trimus::coordinator
