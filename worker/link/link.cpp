#include "worker/link/link.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "shared/base/version.h"
#include "shared/log/log.h"
#include "shared/text/units.h"
#include "worker/host/enrolment.h"

namespace trimus::worker {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds kFirstPause = 100ms;
constexpr std::chrono::milliseconds kLongestPause = 5s;
constexpr std::chrono::seconds kLongestSpare = 30s;
// More than a reply can be delayed by.
constexpr std::chrono::minutes kNotableSkew = 2min;
constexpr std::size_t kMaxLoggedProblems = 16;

bool is_dismissal(const http::Error& error) {
  if (error.status() == 401) return error.code() != protocol::code::kCertificateExpired;
  return error.code() == protocol::code::kSessionReplaced || error.code() == protocol::code::kIdentityInUse ||
         error.code() == protocol::code::kProtocolMismatch;
}

// What a coordinator says to a message or a route that it does not know.
bool may_be_misunderstanding(const http::Error& error) {
  return error.code() == "invalid_request" || error.code() == "not_found";
}

void warn_of_wrong_clock(Timestamp coordinators) {
  const auto lead = std::chrono::round<std::chrono::minutes>(wall_now() - coordinators);
  if (std::chrono::abs(lead) < kNotableSkew) return;
  log::warn("this host's clock is {} {} the coordinator's; set it, as with `timedatectl set-ntp true`",
            format_duration(std::chrono::abs(lead)), lead > 0min ? "ahead of" : "behind");
}

// A coordinator that hangs must be given up while there is still time to renew with another.
std::chrono::milliseconds heartbeat_timeout(std::chrono::milliseconds lease) {
  return std::min<std::chrono::milliseconds>(lease / 3 + std::max<std::chrono::milliseconds>(lease / 6, 5s),
                                             60s);
}

template <class Reply, class Request>
Reply ask(ConnectionPool& connections, const Request& request, const std::stop_token& stop,
          std::optional<std::chrono::milliseconds> timeout = {}) {
  const Json reply = connections.post(Request::kPath, request.to_json(), stop, timeout);
  return Reply::read(Field(reply));
}

}  // namespace

Link::Link(const LinkSettings& settings, HostProfile profile, Restrict restrict, Policies& policies,
           std::function<void()> on_online)
    : connections_(settings.coordinators, kLongestSpare),
      renewal_(settings.identity, settings.identity_file, connections_),
      hello_{.session = SessionId::generate(),
             .version = std::string(version()),
             .profile = std::move(profile),
             .boot_id = settings.boot_id},
      restrict_(std::move(restrict)),
      policies_(policies),
      on_online_(std::move(on_online)),
      longest_pause_(kLongestPause),
      renewer_([this](const std::stop_token& stop) {
        const auto renew = [&] { renewal_.renew(stop); };
        while (renewal_.wait_until_due(stop) && persist(renew, OnRefusal::repeat, stop)) {
        }
      }) {}

bool Link::announce(const std::optional<std::string>& paused, bool draining, const std::stop_token& stop) {
  return change_profile(
      [&](HostProfile& profile) {
        profile.paused = paused;
        profile.draining = draining;
      },
      stop);
}

bool Link::revise(HostProfile profile, const std::stop_token& stop) {
  return change_profile(
      [&](HostProfile& told) {
        profile.paused = told.paused;
        profile.draining = told.draining;
        told = profile;
      },
      stop);
}

bool Link::change_profile(const std::function<void(HostProfile&)>& change, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  HostProfile changed = hello_.profile;
  change(changed);
  if (changed == hello_.profile) return true;
  if (!changed_.wait(lock, stop, [this] { return session_ != Session::opening; })) return false;
  change(hello_.profile);  // Anew, since another caller may have changed it during the wait.
  session_ = Session::closed;
  lock.unlock();
  return persist([] {}, OnRefusal::repeat, stop);
}

std::optional<protocol::SyncReply> Link::sync(OnRefusal on_refusal,
                                              const std::function<void(protocol::Sync&)>& fill,
                                              const std::stop_token& stop) {
  std::optional<protocol::SyncReply> reply;
  const auto attempt = [&] {
    protocol::Sync call{.session = hello_.session, .policies = policies_.versions()};
    fill(call);
    reply = ask<protocol::SyncReply>(connections_, call, stop, heartbeat_timeout_.load());
    if (reply->log_sizes.size() != call.reports.size()) throw InvalidInput("it does not answer each report");
    for (const protocol::Policy& policy : reply->policies) policies_.update(policy);
    for (const protocol::Start& start : reply->starts) {
      if (start.assignment.policy) policies_.update(*start.assignment.policy);
    }
  };
  return persist(attempt, on_refusal, stop) ? std::move(reply) : std::nullopt;
}

// A report needs no session, but it waits for one all the same. The hello ends any earlier process's session,
// so that "no such run" cannot be made untrue by a start for that process which was still on its way.
std::optional<protocol::ReportReply> Link::report(const protocol::Report& report,
                                                  const std::stop_token& stop) {
  std::optional<protocol::ReportReply> reply;
  persist([&] { reply = ask<protocol::ReportReply>(connections_, report, stop); }, OnRefusal::raise, stop);
  return reply;
}

bool Link::call(const std::function<void(http::Client&)>& attempt, const std::stop_token& stop) {
  return persist([&] { connections_.lend(attempt, stop); }, OnRefusal::raise, stop);
}

bool Link::persist(const std::function<void()>& attempt, OnRefusal on_refusal, const std::stop_token& stop) {
  Backoff backoff(kFirstPause, kLongestPause);
  bool greeted_again = false;
  bool must_renew = false;
  // A caller gives up what was refused. But the coordinator may have been replaced by one of another version,
  // which cannot read our requests, so a refusal of that kind waits until a new hello has been accepted.
  std::exception_ptr refusal;
  const auto raise_after_hello = [&](std::uint64_t hellos) {
    refusal = std::current_exception();
    forget_session(hellos);
  };
  while (!stop.stop_requested()) {
    std::optional<std::uint64_t> hellos;  // Unset while it is the hello that fails.
    std::string problem;
    const bool renews = must_renew;
    try {
      if (renews) renewal_.renew(stop);
      must_renew = false;
      hellos = ensure_session(stop);
      if (!hellos) return false;
      if (refusal) break;
      attempt();
      note_answer();
      return true;
    } catch (const http::Error& error) {
      if (is_dismissal(error)) {
        dismiss(error);
        return false;
      }
      if (error.code() == protocol::code::kCertificateExpired) {
        must_renew = true;
        if (!renews) continue;
      } else if (hellos && error.code() == protocol::code::kHelloRequired) {
        forget_session(*hellos);
        if (!std::exchange(greeted_again, true)) continue;
      } else if (hellos && on_refusal == OnRefusal::raise && !error.is_transient()) {
        if (!may_be_misunderstanding(error)) throw;
        raise_after_hello(*hellos);
        continue;
      }
      problem = fmt::format("the coordinator answered {}: {}", error.status(), error.what());
    } catch (const InvalidInput& error) {
      if (hellos && on_refusal == OnRefusal::raise) {
        raise_after_hello(*hellos);
        continue;
      }
      problem = std::string("cannot read the coordinator's reply: ") + error.what();
    } catch (const std::exception& error) {
      problem = error.what();
    }
    pause_after(problem, backoff, stop);
  }
  if (refusal && !stop.stop_requested()) std::rethrow_exception(refusal);
  return false;
}

std::optional<std::uint64_t> Link::ensure_session(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait(lock, stop, [this] { return session_ != Session::opening; }) || dismissal_)
    return std::nullopt;
  if (session_ == Session::open) return hellos_;

  session_ = Session::opening;
  lock.unlock();
  std::chrono::milliseconds lease{};
  try {
    lease = say_hello(stop).lease;
  } catch (...) {
    lock.lock();
    session_ = Session::closed;
    changed_.notify_all();
    throw;
  }
  note_answer();

  lock.lock();
  // A coordinator that comes back waits for one lease, so the worker must find it sooner than that.
  longest_pause_ = std::clamp(lease / 4, kFirstPause, kLongestPause);
  heartbeat_timeout_ = heartbeat_timeout(lease);
  session_ = Session::open;
  if (++hellos_ == 1) on_online_();
  changed_.notify_all();
  return hellos_;
}

// No claim is made until this returns, so none is made with a profile that the guardrails forbid.
protocol::HelloReply Link::say_hello(const std::stop_token& stop) {
  protocol::HelloReply reply = post_hello(stop);
  if (reply.guardrails == guardrails_) return reply;
  guardrails_ = reply.guardrails;
  log::info("the coordinator's guardrails are {}", to_text(guardrails_.to_json()));
  return post_hello(stop);
}

protocol::HelloReply Link::post_hello(const std::stop_token& stop) {
  protocol::Hello hello = hello_;
  restrict_(hello.profile, guardrails_);
  const protocol::PolicyVersions held = policies_.versions();
  const Json answer = connections_.post(protocol::Hello::kPath, hello.to_json(), stop);
  check_protocol_version(answer);
  auto reply = protocol::HelloReply::read(Field(answer));
  policies_.replace_all(reply.policies, held);
  if (reply.renew_in) renewal_.schedule(*reply.renew_in);
  if (reply.time) warn_of_wrong_clock(*reply.time);
  return reply;
}

void Link::forget_session(std::uint64_t hellos_before_call) {
  const std::lock_guard lock(mutex_);
  if (session_ == Session::open && hellos_ == hellos_before_call) session_ = Session::closed;
}

void Link::dismiss(const http::Error& refusal) {
  const std::lock_guard lock(mutex_);
  if (dismissal_) return;
  const std::string why = std::string("the coordinator refuses this worker: ") + refusal.what();
  // A mismatch ends when the coordinator is upgraded, with no change on this host.
  dismissal_ = refusal.code() == protocol::code::kProtocolMismatch
                   ? std::make_exception_ptr(http::Error(refusal.status(), refusal.code(), why))
                   : std::make_exception_ptr(EnrolmentEnded(why + "; " + kHowToEnrolAgain));
  dismissed_.set();
}

void Link::note_answer() {
  const std::lock_guard lock(mutex_);
  if (problems_.empty()) return;
  log::info("the coordinator is answering");
  problems_.clear();
  ++recoveries_;
  changed_.notify_all();
}

void Link::pause_after(const std::string& problem, Backoff& backoff, const std::stop_token& stop) {
  if (stop.stop_requested()) return;
  std::unique_lock lock(mutex_);
  if (problems_.size() < kMaxLoggedProblems && problems_.insert(problem).second) {
    log::warn("{}; runs go on, and the worker keeps trying", problem);
  }
  // Scaled rather than capped, which would take the jitter out of it.
  const auto pause = backoff.next() * longest_pause_.count() / kLongestPause.count();
  changed_.wait_for(lock, stop, pause, [this, seen = recoveries_] { return recoveries_ != seen; });
}

bool Link::is_up() const {
  const std::lock_guard lock(mutex_);
  return hellos_ > 0 && problems_.empty();
}

void Link::throw_if_dismissed() const {
  const std::lock_guard lock(mutex_);
  if (dismissal_) std::rethrow_exception(dismissal_);
}

}  // namespace trimus::worker
