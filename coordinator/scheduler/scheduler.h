#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>
#include <set>

#include "coordinator/model/events.h"
#include "coordinator/scheduler/fair_shares.h"
#include "coordinator/scheduler/identity_holder.h"
#include "coordinator/scheduler/lease.h"
#include "coordinator/scheduler/queue_deadlines.h"
#include "coordinator/scheduler/task_queues.h"
#include "coordinator/scheduler/waiting_reason.h"
#include "shared/protocol/messages.h"

namespace trimus::coordinator {

inline constexpr std::chrono::seconds kOfferLifetime{10};
// A company's lambda host has slots for this many agents that are each at their limit, so that a stuck
// endpoint holds up only its own agent.
inline constexpr int kBusyLambdaAgents = 8;

// How long a worker's request may be held.
struct LongPoll {
  Deadline until;
  std::function<bool()> client_is_gone;  // Any thread may call it while the request is held.
};

// All that the coordinator knows in memory: queues, offers, sessions and leases. It never touches the store,
// and can be rebuilt from it. Any thread may call it. A worker's calls throw http::Error for a session that
// is not its current one. Sessions and leases are in scheduler.cpp, boot ids in identities.cpp, offers in
// offers.cpp, what a host may be offered in eligibility.cpp, the counting of GPUs in gpu_holds.cpp, and the
// rest in other_coordinators.cpp.
class Scheduler {
 public:
  // The last time that a second copy of a worker was refused.
  struct IdentityConflict {
    Timestamp at;
    std::string address;
  };
  struct Presence {
    bool online = false;
    std::map<CompanyId, int> running;
    std::map<CompanyId, int> gpus_in_use;
    std::map<CompanyId, TagSet> ignored_tags;  // Its own, where their names are protected.
    std::optional<Timestamp> last_seen_at;
    std::optional<IdentityConflict> conflict;
  };
  struct Instructions {
    std::vector<protocol::Stop> stop;
    std::vector<CompanyId> stale_policies;
    bool host_has_left = false;  // It hung up, and is now offline.
  };
  struct ExpiredRun {
    CompanyId company;
    RunId run;
    bool replaceable;
  };

  explicit Scheduler(LeaseTerms terms) : terms_(terms) {}
  const LeaseTerms& terms() const { return terms_; }

  // What the store has committed, in its order.
  // Also takes a change to one that it knows: its granted tags, its drain, or its return from revocation.
  // A profile whose kind is not `worker` stands, and a hello can change only its slots.
  void worker_enrolled(const Worker& worker, Deadline now = Clock::now());
  void shut_out(const WorkerId& worker, Deadline now);  // It was revoked.
  void worker_removed(const WorkerId& worker, Deadline now);
  void tags_protected(const ProtectedTags& names, Deadline now = Clock::now());
  void share_changed(const CompanyId& company, const Share& share, Deadline now);
  void policy_changed(const CompanyId& company, std::uint64_t version);
  // `waited` is the part of its queue timeout that passed under an earlier coordinator process.
  void task_queued(const Task& task, Deadline now, Clock::duration waited = {});
  // Without starting.
  void task_left_queue(const Task& task, Deadline now);
  void run_started(const Task& task, const Run& run, Deadline now);
  void cancel_requested(const Run& run);
  void run_ended(const Run& run, Deadline now);
  // A fenced run counts against its host's GPUs until the host reports it, or no longer lists it.
  void fenced_run_found(const Task& task, const Run& run);
  void fenced_run_reported(const Run& run, Deadline now);

  // Drops all that the store can tell it again.
  void forget();

  // What hosts did at other coordinators, in the same order.
  void apply(const events::SessionOpened& event, Deadline now);
  void apply(const events::Renewed& event, Deadline now);
  void apply(const events::Offered& event, Deadline now);
  void apply(const events::WentOffline& event, Deadline now);
  void apply(const events::CopyRefused& event, Deadline now);
  void apply(const events::Prompted& event, Deadline now);

  // A worker's calls.
  // Comes before open_session, and throws http::Error unless the hello's boot id may have the identity.
  void take_identity(const WorkerId& worker, const protocol::Hello& hello, const std::string& address,
                     Deadline now);
  // Comes before a hello or a poll. If the session was taken for dead, it gives that one's boot id, once.
  std::optional<std::string> note_caller(const WorkerId& worker, const SessionId& session,
                                         const std::string& address);
  void open_session(const WorkerId& worker, const SessionId& session, const HostProfile& profile,
                    Deadline now);
  std::optional<protocol::Offer> claim(const WorkerId& worker, const SessionId& session, const LongPoll& poll,
                                       Deadline now);
  // Other coordinators choose from the same queues, so in the order of writes a claim's offer is made firm.
  // If one of theirs came first, the host gets the next task that suits it, or none.
  std::optional<QueuedTask> firm_up_offer(const WorkerId& worker, const SessionId& session,
                                          const TaskId& task, Deadline now);
  // Whether the run may start. If so, the worker has the task's offer from now, whether or not it had before.
  bool accept_confirm(const WorkerId& worker, const SessionId& session, const Task& task, Deadline now);
  void require_session(const WorkerId& worker, const SessionId& session);
  // Returns those of the heartbeat's runs that have no lease and are not being stopped.
  std::vector<RunId> renew(const WorkerId& worker, const protocol::Heartbeat& heartbeat, Deadline now);
  // Those that have a lease, or are fenced and still hold GPUs.
  std::set<RunId> known_among(const WorkerId& worker, std::set<RunId> runs);
  Instructions await_instructions(const WorkerId& worker, const protocol::Heartbeat& heartbeat,
                                  const LongPoll& poll);

  void lapse_offers(Deadline now);
  std::vector<WaitingAttempt> overdue_tasks(Deadline now, std::size_t most);
  // Marks runs unreachable, and returns those that should now be given up.
  std::vector<ExpiredRun> review_leases(Deadline listening_since, Deadline now);

  std::size_t queued_count(const CompanyId& company);
  // Whether it is queued, and on offer to nobody.
  bool is_waiting(const Task& task);
  // These two are for a queued task.
  Explanation explain(const Task& task, Deadline now);
  std::optional<std::string> waiting_reason(const Task& task, Deadline now);
  bool is_unreachable(const TaskId& task);
  bool knows(const WorkerId& worker);
  HostKind kind_of(const WorkerId& host);
  // Those that are not revoked.
  std::vector<std::string> peer_names(const CompanyId& company);
  Presence presence(const WorkerId& worker, Deadline now);

  // Ends every held request, and every later one, with a 503.
  void close();

 private:
  // Lives on the stack of a held request.
  struct Waiter {
    const LongPoll& poll;
    std::condition_variable woken;
    std::optional<TaskId> offered;
  };
  struct ActiveRun {
    CompanyId company;
    TaskId task;
    Lease lease;
    bool cancel_requested = false;
    bool stop_announced = false;
    int gpus = 0;
    std::optional<std::string> agent;
  };
  // The session that the present one took the identity from, under another boot id.
  struct OustedSession {
    SessionId session;
    std::string boot_id;
  };
  struct Host {
    WorkerIdentity identity;
    std::optional<HostProfile> profile;
    std::optional<SessionId> session;
    std::deque<SessionId> replaced_sessions;
    Deadline online_until = Deadline::min();
    std::optional<Timestamp> last_seen_at;
    std::map<RunId, ActiveRun> runs;
    std::set<RunId> fenced;  // Since its last heartbeat returned.
    std::map<RunId, int> fenced_gpus;
    TagSet granted_tags;
    bool drained = false;
    bool revoked = false;
    IdentityHolder identity_holder;
    std::optional<OustedSession> ousted;
    std::optional<IdentityConflict> conflict;
    Waiter* claim = nullptr;
    Waiter* heartbeat = nullptr;

    bool is_online(Deadline now) const;
    bool is_full() const { return claim == nullptr && profile && std::ssize(runs) >= profile->slots; }
    HostKind kind() const { return profile ? profile->kind : HostKind::worker; }
  };
  struct OpenOffer {
    QueuedTask task;
    int gpus;
    const Host* host;
    Deadline made_at;
    bool is_firm = false;  // Other coordinators know of it.
  };
  // The host keeps its GPUs, as they come free, for this queued task.
  struct GpuHold {
    const Host* host;
    TaskQueues::Head head;
  };

  // These need the mutex held.
  Host& host_in_session(const WorkerId& worker, const SessionId& session);
  Host* find_host(const WorkerId& worker);
  void begin_session(Host& host, const SessionId& session, const HostProfile& profile, Deadline now);
  void renew_leases(Host& host, const std::set<RunId>& runs, Deadline now);
  static void release_heartbeat(Host& host);
  static void note_conflict(Host& host, const std::string& address);
  void mark_seen(Host& host, Deadline now) const;
  Instructions instructions_for(Host& host, const protocol::Heartbeat& heartbeat);

  // After a change to what the host may be offered.
  void reconsider(Host& host, Deadline now);
  // Matches every parked host again, if `unsettled_`.
  void settle(Deadline now);
  void match(Host& host, Deadline now);
  std::optional<TaskQueues::Head> choose_for(const Host& host, Deadline now);
  OpenOffer& open_offer(const Host& host, const QueuedTask& task, int gpus, Deadline now);
  // Takes it out of the queues, the holds and the offers. Returns whether it was on offer.
  bool unqueue(const QueuedTask& task);
  void unpark_claim(Host& host);
  void withdraw_offers(const std::function<bool(const OpenOffer&)>& which, Deadline now);
  // Another coordinator gave the host that task, which may leave no room for offers that were open here.
  void withdraw_excess(const Host& host, const QueuedTask& task, Deadline now);

  TagGrants grants_of(const Host& host, const CompanyId& company) const;
  std::map<CompanyId, TagSet> ignored_tags(const Host& host) const;
  bool is_suited(const Host& host, const CompanyId& company, const Requirements& needs) const;
  bool is_agent_at_limit(const Host& host, const QueuedTask& task) const;
  // Why it is offered no task at all.
  static std::vector<Obstacle> closures(const Host& host);
  std::vector<Obstacle> lasting_obstacles(const Host& host, const CompanyId& company,
                                          const Requirements& needs) const;
  std::vector<Obstacle> passing_obstacles(const Host& host, const QueuedTask& task,
                                          const Requirements& needs) const;
  WorkerVerdict verdict_on(const Host& host, const QueuedTask& task, const Requirements& needs,
                           Deadline now) const;
  Explanation explanation_of(const QueuedTask& task, const Requirements& needs, Deadline now) const;

  int free_gpus(const Host& host) const { return std::max(gpu_balance(host), 0); }
  int gpu_balance(const Host& host) const;
  const GpuHold* hold_on(const Host& host) const;
  bool is_held_back(const Host& host, const QueuedTask& task, const Requirements& needs) const;
  void consider_hold(const Host& host, const TaskQueues::Head& head, Deadline now);
  void release_holds(const std::function<bool(const GpuHold&)>& which);
  void release_capped_holds();

  const LeaseTerms terms_;
  std::mutex mutex_;
  bool closed_ = false;
  std::map<WorkerId, Host> hosts_;
  std::map<CompanyId, std::uint64_t> policy_versions_;
  std::set<TaskId> unreachable_;
  // A queued task is in exactly one of these two, and no parked host may start one that is in the queues.
  TaskQueues queues_;
  std::map<TaskId, OpenOffer> offers_;
  std::list<Host*> parked_;     // Longest waiting first.
  bool unsettled_ = false;      // Something was freed that a parked host may have been waiting for.
  std::vector<GpuHold> holds_;  // At most one for a host, and one for a task.
  FairShares shares_;
  QueueDeadlines deadlines_;
  ProtectedTags protected_tags_;
};

}  // namespace trimus::coordinator
