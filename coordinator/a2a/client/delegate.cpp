#include "coordinator/a2a/client/delegate.h"

#include <functional>
#include <set>
#include <string>
#include <utility>

#include "coordinator/a2a/client/delegation.h"
#include "coordinator/a2a/client/trimus_link.h"

namespace trimus::coordinator {
namespace {

void note_unfinished_copy(Delegation& delegation) {
  if (!delegation.state().accepted) return;
  delegation.job().omit(
      {Omission::Part::result, Omission::kInterrupted,
       "the peer's task was not followed to its end, so its result, its files and the end of "
       "its log may be missing"});
}

void note_unnamed_task(Delegation& delegation) {
  if (delegation.state().sent && !delegation.state().accepted)
    delegation.notice("it never named its task, so that could not be cancelled and may be running there");
}

Outcome conclude(Delegation& delegation, const std::function<Outcome()>& work) {
  try {
    return work();
  } catch (const PeerError& error) {
    // A request may meet the revocation before the dispatcher has stopped the run.
    const bool is_revoked = error.reason() == std::string_view(reason::kPeerRevoked);
    if (is_revoked || delegation.is_called_off()) note_unnamed_task(delegation);
    note_unfinished_copy(delegation);
    Outcome outcome = delegation.failure(error.reason(), error.what());
    if (is_revoked) outcome.state = State::lost;
    return outcome;
  } catch (const Delegation::Stopped&) {
    if (delegation.is_called_off()) note_unnamed_task(delegation);
    note_unfinished_copy(delegation);
    // The dispatcher puts the cause in its place.
    return delegation.failure(reason::kCancelled, "the run was stopped");
  }
}

PeerCard read_card(Delegation& delegation, const PeerAccessSource& access) {
  // A task that the peer may have must still be cancelled there, and only the card says where to ask.
  const std::stop_token stop = delegation.state().sent ? delegation.grace() : delegation.job().stop_token();
  PeerCard card;
  try {
    delegation.persist(stop, [&] { card = fetch_public_card(access, stop); });
  } catch (...) {
    if (delegation.state().accepted && delegation.job().stop_cause() != StopCause::detached)
      delegation.note_not_cancelled();
    throw;
  }
  return card;
}

// The secret may be replaced during the run, and the agent may repeat any that it has been sent.
PeerAccessSource concealing_tokens(Job& job, PeerAccessSource source, std::set<std::string>& concealed) {
  return [&job, &concealed, source = std::move(source)] {
    PeerAccess access = source();
    if (!access.bearer_token.empty() && concealed.insert(access.bearer_token).second) {
      const std::string serial = concealed.size() == 1 ? "" : "_" + std::to_string(concealed.size());
      job.conceal("PEER_TOKEN" + serial, access.bearer_token);
    }
    return access;
  };
}

}  // namespace

Outcome delegate(Job& job, const DelegationTerms& terms, const PeerAccessSource& source) {
  Delegation delegation(job, terms);
  const PeerAccessSource access = [&] { return delegation.access_from(source); };
  return conclude(delegation, [&] {
    const PeerCard card = read_card(delegation, access);
    if (card.is_trimus) return delegate_to_trimus(delegation, *make_http_trimus_link(access, card));
    std::set<std::string> concealed;
    return delegate_to_agent(delegation, concealing_tokens(job, access, concealed), card);
  });
}

Outcome delegate(Job& job, const DelegationTerms& terms, TrimusLink& link) {
  Delegation delegation(job, terms);
  return conclude(delegation, [&] { return delegate_to_trimus(delegation, link); });
}

}  // namespace trimus::coordinator
