#include "coordinator/a2a/client/delegation.h"

#include <fmt/core.h>

#include <utility>

#include "coordinator/a2a/wire/errors.h"
#include "coordinator/a2a/wire/extension.h"
#include "shared/text/strings.h"
#include "shared/time/backoff.h"
#include "shared/time/sleep.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;
using Retry = PeerError::Retry;

constexpr std::chrono::seconds kGrace{20};
constexpr std::size_t kMaxIdBytes = 1024;

void time_grace(const Job& job, std::stop_source grace, const std::stop_token& finished) {
  const std::stop_callback on_finish(finished, [&] { grace.request_stop(); });
  const std::stop_callback on_detach(job.detach_token(), [&] { grace.request_stop(); });
  std::stop_source wake;
  const std::stop_callback on_stop(job.stop_token(), [&] { wake.request_stop(); });
  const std::stop_callback on_end(grace.get_token(), [&] { wake.request_stop(); });
  while (sleep_for(wake.get_token(), 24h)) {
  }
  sleep_for(grace.get_token(), kGrace);
  grace.request_stop();
}

}  // namespace

Delegation::Delegation(Job& job, DelegationTerms terms)
    : job_(job),
      terms_(std::move(terms)),
      state_(DelegationState::parse(job.state())),
      grace_timer_([this](const std::stop_token& finished) { time_grace(job_, grace_, finished); }) {
  if (!job.state().empty()) {
    take_up();
  } else if (spec().continues) {
    begin_reply();
  }
}

void Delegation::take_up() {
  const std::uint64_t size = job_.log_size();
  if (size > state_.log_size) {
    if (!state_.turn.empty()) state_.turn_offset += size - state_.log_size;
    if (state_.being_logged) state_.logged = *state_.being_logged;
  }
  state_.being_logged.reset();
  state_.log_size = size;
  save();
}

void Delegation::begin_reply() {
  const DelegationState earlier = DelegationState::parse(job_.facts().previous_state);
  state_.context_id = earlier.context_id;
  if (!earlier.asks) return;
  state_.task_id = earlier.task_id;
  state_.logged = earlier.being_logged.value_or(earlier.logged);
  state_.question_time = earlier.question_time;
  state_.question_mark = earlier.question_mark;
}

bool Delegation::is_called_off() const {
  const auto cause = job_.stop_cause();
  return cause && cause != StopCause::detached;
}

a2a::SendRequest Delegation::begin_request() const {
  if (spec().continues && state_.task_id.empty() && state_.context_id.empty()) {
    throw PeerError(reason::kConversationUnavailable, Retry::never,
                    "the ids of its conversation are no longer kept here; start a new task");
  }
  std::vector<std::string> via = spec().via;
  if (!terms_.hop.empty()) via.push_back(terms_.hop);
  Json ours{{"version", kTrimusExtensionVersion}, {"via", via}};
  if (spec().config.skill) ours["skill"] = *spec().config.skill;
  if (!spec().issue.empty()) ours["issue"] = spec().issue;
  return {.message = {.message_id = job_.facts().run.str(),
                      .task_id = state_.task_id,
                      .context_id = state_.context_id,
                      .metadata = {{"trimus", std::move(ours)}}},
          .return_immediately = true};
}

bool Delegation::brings_workspace() const {
  return spec().workspace && !spec().workspace->stored_files().empty() &&
         (!spec().continues || spec().continues->adds_files);
}

void Delegation::begin_sending() {
  if (job_.stop_cause()) throw Stopped();
  state_.sent = true;
  save();
}

void Delegation::nothing_was_sent() {
  state_.sent = false;
  save();
}

void Delegation::record_acceptance(const std::string& task_id, const std::string& context_id) {
  if (task_id.size() > kMaxIdBytes || context_id.size() > kMaxIdBytes)
    throw bad_reply("an id is longer than " + format_size(kMaxIdBytes));
  state_.accepted = true;
  state_.task_id = task_id;
  if (!context_id.empty()) state_.context_id = context_id;
  state_.log_size = job_.log_size();
  save();
}

std::chrono::seconds Delegation::patience() const {
  return state_.sent ? terms_.lost_after : terms_.connect_patience;
}

void Delegation::persist(const std::stop_token& stop, const std::function<void()>& call) {
  Backoff backoff(200ms, 5s);
  std::optional<Deadline> failing_since;
  for (;;) {
    if (stop.stop_requested()) throw Stopped();
    try {
      return call();
    } catch (...) {
      const PeerError error = current_peer_error();
      if (stop.stop_requested()) throw Stopped();
      if (error.retry() == Retry::never) throw PeerError(error);
      if (!failing_since) {
        failing_since = Clock::now();
        notice(fmt::format("{}; trying again", error.what()));
      } else if (Clock::now() - *failing_since >= patience()) {
        const char* unanswered = state_.accepted ? reason::kPeerLost : reason::kPeerOutcomeUnknown;
        throw PeerError(state_.sent ? unanswered : error.reason(), Retry::unsafe,
                        fmt::format("{}; gave up after {} s{}", error.what(), patience().count(),
                                    state_.sent ? ", and the task may still be running there" : ""));
      }
    }
    sleep_for(stop, backoff.next());
  }
}

PeerAccess Delegation::access_from(const PeerAccessSource& source) {
  try {
    last_access_ = source();
  } catch (const PeerError& error) {
    if (!is_cancelling_ || !last_access_ || error.reason() != std::string_view(reason::kPeerRevoked)) throw;
  }
  return last_access_.value();
}

void Delegation::send_cancel(const std::function<void()>& cancel) {
  is_cancelling_ = true;
  try {
    cancel();
  } catch (const a2a::Error& error) {
    // With these two, nothing of it is running.
    if (error.fault() != a2a::Fault::task_not_cancelable && error.fault() != a2a::Fault::task_not_found)
      throw;
  }
  // After a cancel that failed, the run makes no call but another cancel.
  is_cancelling_ = false;
}

bool Delegation::call_off(const std::function<void()>& cancel) {
  try {
    persist(grace(), [&] { send_cancel(cancel); });
    return true;
  } catch (const PeerError& error) {
    note_not_cancelled(error.what());
  } catch (const Stopped&) {
    if (is_called_off()) note_not_cancelled("it did not answer in time");
  }
  return false;
}

void Delegation::abandon(const std::function<void()>& cancel) {
  try {
    send_cancel(cancel);
  } catch (const std::runtime_error&) {
    // The failure that led here is the one to report.
    note_not_cancelled();
  }
}

void Delegation::note_not_cancelled(const std::string& why) {
  notice("it could not be told to cancel, so the task may still be running there" +
         (why.empty() ? "" : ": " + why));
}

std::string Delegation::named(const std::string& text) const {
  return terms_.peer.empty() ? text : fmt::format("peer {}: {}", terms_.peer, text);
}

void Delegation::notice(const std::string& text) {
  const std::string line = printable(named(text)) + "\n";
  if (!state_.turn.empty()) {
    state_.log_size = job_.log_size() + line.size();
    save();
  }
  job_.log(Stream::notice, line);
}

void Delegation::copy_to_log(const LogChunk& chunk) {
  const std::uint64_t expected = job_.log_size() + chunk.data.size();
  job_.log(chunk.stream, chunk.stream == Stream::notice ? without_blanked_notices(chunk.data) : chunk.data);
  state_.turn_offset = chunk.end();
  state_.log_size = job_.log_size();
  // A notice may be altered or left out on its way in, and then the saved offsets no longer match.
  if (state_.log_size != expected) save();
}

void Delegation::omit(Omission omission, const std::string& cause) {
  notice(omission.message + ": " + cause);
  job_.omit(std::move(omission));
}

Outcome Delegation::failure(const std::string& reason, const std::string& message) const {
  return {.state = State::failed, .failure = Failure{reason, named(message)}};
}

}  // namespace trimus::coordinator
