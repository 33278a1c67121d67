#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "coordinator/a2a/client/delegate.h"
#include "coordinator/a2a/client/delegation_state.h"
#include "coordinator/a2a/client/peer_card.h"
#include "coordinator/a2a/client/peer_error.h"
#include "coordinator/a2a/wire/requests.h"

namespace trimus::coordinator {

// One run's dealings with its peer: what is the same whoever the peer is.
class Delegation {
 public:
  // Thrown when the token of a call has fired.
  struct Stopped : std::exception {};

  Delegation(Job& job, DelegationTerms terms);

  Job& job() const { return job_; }
  const TaskSpec& spec() const { return job_.facts().spec; }
  const DelegationTerms& terms() const { return terms_; }
  DelegationState& state() { return state_; }
  void save() { job_.save_state(state_.str()); }

  // Fires some seconds after the run is stopped, or at once if it is detached. It bounds the calls that end
  // the peer's work.
  std::stop_token grace() const { return grace_.get_token(); }
  // Whether the peer should be told to stop.
  bool is_called_off() const;

  // The message, with the ids that continue a conversation, and without parts. Throws PeerError if
  // those are no longer kept.
  a2a::SendRequest begin_request() const;
  // Whether the message is to bring the task's stored files, which a reply has sent before.
  bool brings_workspace() const;
  // Saves that the message may arrive. Throws Stopped if it is no longer wanted.
  void begin_sending();
  void nothing_was_sent();
  // Saves the peer's ids.
  void record_acceptance(const std::string& task_id, const std::string& context_id);

  // Repeats `call` while it fails in a way that may pass, until patience runs out. Throws PeerError or
  // Stopped.
  void persist(const std::stop_token& stop, const std::function<void()>& call);
  // Asks the peer to cancel, within the grace. Returns false, having said so in the log, if it was not told.
  bool call_off(const std::function<void()>& cancel);
  // The same with one try, for a run that fails here while the task may go on there.
  void abandon(const std::function<void()>& cancel);
  // What `source` gives. Once that refuses a revoked peer, a cancel alone gets what it gave last.
  PeerAccess access_from(const PeerAccessSource& source);
  // For the log of a run that ends while its task may go on there.
  void note_not_cancelled(const std::string& why = "");

  // One line in the log, after the peer's name.
  void notice(const std::string& text);
  // Callers may read the omission, so its cause goes only into a notice.
  void omit(Omission omission, const std::string& cause);
  // Copies the next bytes of a Trimus peer's log.
  void copy_to_log(const LogChunk& chunk);
  Outcome failure(const std::string& reason, const std::string& message) const;

 private:
  void take_up();
  void begin_reply();
  void send_cancel(const std::function<void()>& cancel);
  std::string named(const std::string& text) const;
  std::chrono::seconds patience() const;

  Job& job_;
  const DelegationTerms terms_;
  DelegationState state_;
  std::optional<PeerAccess> last_access_;
  bool is_cancelling_ = false;
  std::stop_source grace_;
  std::jthread grace_timer_;
};

// Each has the peer do the run, and throws PeerError or Delegation::Stopped. The first makes the run a copy
// of one at another instance: its log byte for byte, its files and its outcome.
Outcome delegate_to_trimus(Delegation& delegation, TrimusLink& link);
Outcome delegate_to_agent(Delegation& delegation, const PeerAccessSource& access, const PeerCard& card);

}  // namespace trimus::coordinator
