// The calls of shared/protocol/messages.h that an enrolled worker makes.
#include <nlohmann/json.hpp>

#include "coordinator/api/fleet/routes.h"
#include "coordinator/model/refusals.h"
#include "coordinator/peering/peer_protocol.h"
#include "coordinator/store/peers.h"

namespace trimus::coordinator {
namespace {

// Room for a log of one-byte chunks to arrive in useful batches, and for a run's denials.
constexpr std::size_t kLargestReport = 16 * protocol::Report::kMaxLogBytes;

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

http::Response sync(Call& call) {
  auto request = protocol::Sync::read(call.body(kLargestReport));
  Lifecycle& lifecycle = call.services.lifecycle;
  lifecycle.note_caller(call.worker().id, request.session, call.request.remote_address());
  auto [poll, look] = lifecycle.begin_sync(call.worker(), std::move(request), Clock::now());
  return http::park(std::move(poll), [look = std::move(look)]() -> std::optional<http::Response> {
    const std::optional<protocol::SyncReply> reply = look();
    return reply ? std::optional(http::json_response(reply->to_json())) : std::nullopt;
  });
}

http::Response report(Call& call) {
  auto request = protocol::Report::read(call.body(kLargestReport));
  return http::json_response(
      call.services.lifecycle.report(call.worker(), std::move(request), Clock::now()).to_json());
}

}  // namespace

std::vector<Route> worker_routes() {
  return {
      {"POST", protocol::Hello::kPath, Credential::worker_certificate, hello},
      {"POST", protocol::Sync::kPath, Credential::worker_certificate, sync},
      {"POST", protocol::Report::kPath, Credential::worker_certificate, report},
  };
}

}  // namespace trimus::coordinator
