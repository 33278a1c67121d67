#include "coordinator/http/caller.h"

#include "coordinator/http/call.h"
#include "coordinator/model/refusals.h"
#include "coordinator/store/peers.h"

namespace trimus::a2a {

Caller Caller::of_token(const coordinator::Token& token) {
  if (token.role == coordinator::Role::viewer || token.role == coordinator::Role::monitor) {
    throw coordinator::forbidden(
        "a " + std::string(to_string(token.role)) +
        "'s token cannot use A2A; an admin can make one with `trimus token create --role caller`");
  }
  return {token.company.value_or(CompanyId::initial()), token.id, token.agents};
}

}  // namespace trimus::a2a

namespace trimus::coordinator {

namespace {

Caller authenticate_peer(Call& call) {
  try {
    call.authenticate_worker(certs::Validity::current);
  } catch (const http::Error& refusal) {
    // It renews by itself after an outage, and its work in progress should wait for that.
    if (refusal.code() == protocol::code::kCertificateExpired) throw unavailable(refusal.what());
    throw;
  }
  const auto peer = call.services.store.read([&](Snapshot& db) { return load_peer(db, call.worker().id); });
  if (!peer)
    throw unauthenticated("a worker's certificate cannot use A2A; use a token, or a peer's certificate");
  return Caller::of_peer(peer->company, peer->id);
}

}  // namespace

Caller authenticate_caller(Call& call) {
  if (call.request.client_certificate() && !call.request.bearer_token()) return authenticate_peer(call);
  call.authenticate_token();
  return Caller::of_token(call.token());
}

void confirm_caller(Snapshot& db, const Caller& caller) {
  if (caller.is_peer) {
    const auto peer = load_peer(db, WorkerId::parse(caller.id.str()));
    if (!peer || peer->revoked_at) throw unauthenticated("this peer was revoked; ask for a new invitation");
    return;
  }
  const auto token = find_token(db, caller.id);
  if (!token || !token->is_valid(wall_now()))
    throw unauthenticated("the token was revoked or has expired; ask an admin for another");
}

}  // namespace trimus::coordinator
