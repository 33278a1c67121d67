#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <thread>

#include "shared/os/io.h"
#include "shared/protocol/messages.h"
#include "shared/time/backoff.h"
#include "worker/link/connection_pool.h"
#include "worker/link/link_settings.h"
#include "worker/link/policies.h"
#include "worker/link/renewal.h"

namespace trimus::worker {

// This process's session with its coordinator. Any thread may call it.
//
// Each call says hello first if that is needed, and is repeated, with jittered pauses, until it is answered.
// It gives nothing only if `stop` was requested or the worker has been dismissed. The rules that a reply
// carries are in force when the call returns. A thread of its own renews the certificate.
class Link {
 public:
  enum class OnRefusal { repeat, raise };
  // Takes from a profile what the coordinator's guardrails forbid.
  using Restrict = std::function<void(HostProfile&, const Guardrails&)>;

  // `policies` must outlive it. `on_online` is called once, when the first hello has been accepted.
  Link(const LinkSettings& settings, HostProfile profile, Restrict restrict, Policies& policies,
       std::function<void()> on_online);

  // Says hello again if these differ from the profile's. False if there was no answer.
  bool announce(const std::optional<std::string>& paused, bool draining, const std::stop_token& stop);
  // The same for all the rest of the profile.
  bool revise(HostProfile profile, const std::stop_token& stop);
  // `fill` makes the call anew for each attempt, but for its session and policies. To raise a refusal
  // is to throw http::Error, or InvalidInput for a malformed reply, as the next two always do.
  std::optional<protocol::SyncReply> sync(OnRefusal on_refusal,
                                          const std::function<void(protocol::Sync&)>& fill,
                                          const std::stop_token& stop);
  std::optional<protocol::ReportReply> report(const protocol::Report& report, const std::stop_token& stop);
  // The same for a transfer, which `attempt` makes. False if there was no answer.
  bool call(const std::function<void(http::Client&)>& attempt, const std::stop_token& stop);

  // Whether the last attempt at any call was answered.
  bool is_up() const;
  // Says why the coordinator will have no more to do with this process, if that is so. It is an
  // EnrolmentEnded, or an http::Error if the protocol versions differ, since an upgrade mends that.
  void throw_if_dismissed() const;
  bool is_dismissed() const { return dismissed_.is_set(); }
  // Readable once it is.
  int dismissed_fd() const { return dismissed_.fd(); }

 private:
  bool change_profile(const std::function<void(HostProfile&)>& change, const std::stop_token& stop);
  bool persist(const std::function<void()>& attempt, OnRefusal on_refusal, const std::stop_token& stop);
  // Gives the number of hellos accepted so far, or nothing if the call is not to be made.
  std::optional<std::uint64_t> ensure_session(const std::stop_token& stop);
  protocol::HelloReply say_hello(const std::stop_token& stop);
  protocol::HelloReply post_hello(const std::stop_token& stop);
  void forget_session(std::uint64_t hellos_before_call);
  void dismiss(const http::Error& refusal);
  void note_answer();
  void pause_after(const std::string& problem, Backoff& backoff, const std::stop_token& stop);

  ConnectionPool connections_;
  Renewal renewal_;
  protocol::Hello hello_;  // Its profile changes under the mutex, and not while the session is opening.
  const Restrict restrict_;
  Guardrails guardrails_;  // Of the latest hello. Only the thread that opens the session uses them.
  Policies& policies_;
  const std::function<void()> on_online_;
  const EventFd dismissed_;
  std::atomic<std::chrono::milliseconds> heartbeat_timeout_;  // Each hello sets it.

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  enum class Session { closed, opening, open } session_ = Session::closed;
  std::uint64_t hellos_ = 0;  // Accepted so far.
  std::chrono::milliseconds longest_pause_;
  std::set<std::string> problems_;  // Logged since the last answer.
  std::uint64_t recoveries_ = 0;
  std::exception_ptr dismissal_;

  std::jthread renewer_;  // Last, so that it ends before the rest goes.
};

}  // namespace trimus::worker
