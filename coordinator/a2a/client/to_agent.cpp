// Delegating to an A2A agent that is not Trimus.
#include <atomic>
#include <exception>
#include <iterator>
#include <nlohmann/json.hpp>
#include <utility>

#include "coordinator/a2a/client/a2a_client.h"
#include "coordinator/a2a/client/agent_parts.h"
#include "coordinator/a2a/client/mirrored_task.h"
#include "coordinator/a2a/client/workspace_parts.h"
#include "shared/time/backoff.h"
#include "shared/time/sleep.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;
using Retry = PeerError::Retry;

PeerError outcome_unknown(const std::string& why) {
  return {
      reason::kPeerOutcomeUnknown, Retry::never,
      why + "; it may have started the task, which is therefore not sent again. Look there before you retry"};
}

class AgentDelegation {
 public:
  AgentDelegation(Delegation& delegation, const PeerAccessSource& access, const PeerCard& card)
      : delegation_(delegation),
        job_(delegation.job()),
        state_(delegation.state()),
        access_(access),
        client_(access, card.chosen),
        streams_(card.card.streaming),
        mirror_(delegation) {}

  Outcome run() {
    const auto cancel = [&] { client_.cancel(state_.task_id, delegation_.grace()); };
    try {
      // A direct answer leaves no task to ask about.
      if (!state_.accepted || state_.task_id.empty()) send();
      follow();
    } catch (const Delegation::Stopped&) {
      if (delegation_.is_called_off() && state_.accepted) delegation_.call_off(cancel);
      throw;
    } catch (const PeerError& error) {
      if (state_.accepted && !state_.task_id.empty() && error.retry() == Retry::never)
        delegation_.abandon(cancel);
      throw;
    }
    mirror_.finish();
    return outcome();
  }

 private:
  a2a::SendRequest request() {
    const TaskSpec& spec = delegation_.spec();
    a2a::SendRequest request = delegation_.begin_request();
    request.return_immediately = !streams_;
    a2a::Message& message = request.message;
    if (spec.config.skill) message.metadata["skill"] = *spec.config.skill;
    message.parts.push_back(a2a::text_part(spec.prompt));
    if (delegation_.brings_workspace())
      std::ranges::move(workspace_parts(delegation_), std::back_inserter(message.parts));
    return request;
  }

  // A fault in an event is the task's, so it must not be taken for a stream that broke.
  bool take(std::vector<a2a::StreamEvent> events) {
    try {
      mirror_.apply(std::move(events));
    } catch (...) {
      fault_ = std::current_exception();
    }
    return !fault_ && !mirror_.is_settled();
  }

  // A stop waits for the first event, since only that names the task to cancel.
  void stream_send(const a2a::SendRequest& message) {
    std::stop_source end;
    std::atomic<bool> named = false;
    const std::stop_callback after_grace(delegation_.grace(), [&] { end.request_stop(); });
    const std::stop_callback on_stop(job_.stop_token(), [&] {
      if (named) end.request_stop();
    });
    const auto sink = [&](std::vector<a2a::StreamEvent> events) {
      const bool go_on = take(std::move(events));
      named = true;
      return go_on && !job_.stop_cause();
    };
    client_.send_streaming(message, delegation_.terms().lost_after, sink, end.get_token());
  }

  // Only a message that cannot have arrived is left for another try.
  void send_once(const a2a::SendRequest& message) {
    delegation_.begin_sending();
    try {
      if (streams_) {
        stream_send(message);
      } else {
        take({client_.send(message, delegation_.spec().timeout, delegation_.grace())});
      }
    } catch (...) {
      const PeerError error = current_peer_error();
      if (state_.accepted) return;
      if (error.retry() == Retry::safe) delegation_.nothing_was_sent();
      if (error.retry() != Retry::unsafe) throw PeerError(error);
      if (error.reason() == std::string_view(reason::kPeerUnreachable)) throw outcome_unknown(error.what());
      throw PeerError(error.reason(), Retry::never, error.what());
    }
  }

  void send() {
    if (state_.sent) throw outcome_unknown("the coordinator stopped before the answer came");
    const a2a::SendRequest message = request();
    delegation_.persist(delegation_.grace(), [&] { send_once(message); });
    if (fault_) std::rethrow_exception(fault_);
    if (!state_.accepted) throw outcome_unknown("it closed the stream without a word");
  }

  // However this ends, the poll that follows finds out how the task and the peer are.
  void subscribe() {
    try {
      client_.subscribe(
          state_.task_id, [&](std::vector<a2a::StreamEvent> events) { return take(std::move(events)); },
          job_.stop_token());
    } catch (...) {
      if (current_peer_error().retry() == Retry::never) streams_ = false;
    }
    if (fault_) std::rethrow_exception(fault_);
  }

  void follow() {
    const std::stop_token stop = job_.stop_token();
    Backoff interval(100ms, 5s);
    while (!mirror_.is_settled()) {
      const std::size_t progress = mirror_.progress();
      delegation_.persist(stop, [&] { mirror_.apply({client_.get(state_.task_id, stop)}); });
      if (streams_ && !mirror_.is_settled()) subscribe();
      if (mirror_.progress() != progress) interval = Backoff(streams_ ? 100ms : 500ms, 5s);
      if (!mirror_.is_settled()) sleep_for(stop, interval.next());
    }
  }

  Outcome outcome() {
    const a2a::Status& status = mirror_.task().status;
    const std::string words = status.message ? text_of(*status.message) : "";
    const auto failure = [&](const char* reason, const std::string& what) {
      return delegation_.failure(reason, words.empty() ? what : what + ": " + words);
    };
    Outcome outcome;
    if (status.state == a2a::State::rejected)
      outcome = failure(reason::kPeerRejected, "it declined the task");
    if (status.state == a2a::State::failed) outcome = failure(reason::kPeerFailed, "the task failed there");
    if (status.state == a2a::State::canceled)
      outcome = failure(reason::kPeerFailed, "the task was cancelled there");
    RunResult& result = outcome.result.emplace(store_results(delegation_, access_, mirror_.task()));
    if (state_.asks) result.question = words.empty() ? "The agent needs more input." : words;
    result.resumable = state_.asks || !state_.context_id.empty();
    return outcome;
  }

  Delegation& delegation_;
  Job& job_;
  DelegationState& state_;
  const PeerAccessSource& access_;
  const A2aClient client_;
  bool streams_;
  MirroredTask mirror_;
  std::exception_ptr fault_;
};

}  // namespace

Outcome delegate_to_agent(Delegation& delegation, const PeerAccessSource& access, const PeerCard& card) {
  return AgentDelegation(delegation, access, card).run();
}

}  // namespace trimus::coordinator
