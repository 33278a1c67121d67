#pragma once

#include <deque>
#include <mutex>
#include <set>

#include "coordinator/model/events.h"
#include "coordinator/scheduler/allotment.h"
#include "coordinator/scheduler/fair_shares.h"
#include "coordinator/scheduler/identity_holder.h"
#include "coordinator/scheduler/lease.h"
#include "coordinator/scheduler/queue_deadlines.h"
#include "coordinator/scheduler/task_queues.h"
#include "coordinator/scheduler/waiting_reason.h"
#include "coordinator/scheduler/warm_hosts.h"
#include "shared/loop/long_poll.h"
#include "shared/protocol/messages.h"

namespace trimus::coordinator {

inline constexpr std::chrono::seconds kOfferLifetime{10};
// A company's lambda host has slots for this many agents that are each at their limit, so that a stuck
// endpoint holds up only its own agent.
inline constexpr int kBusyLambdaAgents = 8;

// All that the coordinator knows in memory: queues, offers, sessions and leases. It never touches the store,
// and can be rebuilt from it. Any thread may call it. A worker's calls throw http::Error for a session that
// is not its current one. Sessions and leases are in scheduler.cpp, held calls in held_call.cpp, boot ids in
// identities.cpp, offers in offers.cpp, what a host may be offered in eligibility.cpp, the index of hosts in
// groups.cpp, the counting of GPUs and memory in holds.cpp, and the rest in other_coordinators.cpp.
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
  class HeldCall;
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
  // `waited` is the part of its queue timeout that passed under an earlier coordinator process. Of the
  // hosts that are waiting for work, one that has run a task with the same `source` comes first.
  void task_queued(const Task& task, Deadline now, Clock::duration waited = {},
                   const std::string& source = {});
  // Without starting.
  void task_left_queue(const Task& task, Deadline now);
  void run_started(const Task& task, const Run& run, Deadline now, const std::string& source = {});
  void cancel_requested(const Run& run);
  void run_ended(const Run& run, Deadline now);
  // A fenced run counts against its host's GPUs and memory until the host reports it, or no longer lists it.
  void fenced_run_found(const Task& task, const Run& run);
  void fenced_run_reported(const Run& run, Deadline now);

  // Drops all that the store can tell it again.
  void forget();

  // What hosts did at other coordinators, in the same order.
  void apply(const events::SessionOpened& event, Deadline now);
  void apply(const events::Renewed& event, Deadline now);
  void apply(const events::RoomStated& event, Deadline now);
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
  // Whether the end of the run frees more than its slot: GPUs, memory, or a part of its company's share or
  // cap.
  bool bears_on_next_choice(const WorkerId& worker, const RunId& run);
  // For a call that is about to start tasks, in the order of writes. It gives the host's offers, as many as
  // there is room for: first those that are open, then new ones. They are firm. Nothing if a later Room has
  // been stated.
  std::optional<std::vector<QueuedTask>> fill_room(const WorkerId& worker, const SessionId& session,
                                                   protocol::Room room, Deadline now);
  // Other coordinators choose from the same queues, so in the order of writes a claim's offer is made firm.
  // If one of theirs came first, the host gets the next task that suits it, or none.
  std::optional<QueuedTask> firm_up_offer(const WorkerId& worker, const SessionId& session,
                                          const TaskId& task, Deadline now);
  // Whether the run may start. If so, the worker has the task's offer from now, whether or not it had before.
  bool accept_confirm(const WorkerId& worker, const SessionId& session, const Task& task, Deadline now);
  void require_session(const WorkerId& worker, const SessionId& session);
  // Returns those of the heartbeat's runs that have no lease and are not being stopped.
  std::vector<RunId> renew(const WorkerId& worker, const SessionId& session,
                           const protocol::Heartbeat& heartbeat, Deadline now);
  // Those that have a lease, or are fenced and still hold GPUs or memory.
  std::set<RunId> known_among(const WorkerId& worker, std::set<RunId> runs);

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
  struct ActiveRun {
    CompanyId company;
    TaskId task;
    Lease lease;
    bool cancel_requested = false;
    bool stop_announced = false;
    Allotment allotment;
    std::optional<std::string> agent;
  };
  // The session that the present one took the identity from, under another boot id.
  struct OustedSession {
    SessionId session;
    std::string boot_id;
  };
  struct Host;
  // What hosts share that are set up alike, and so suit the same tasks.
  struct Make {
    TaskQueues::Sieve sieve;
  };
  // Hosts of one make that stand alike, so that what holds for one holds for all. A fleet has few, and it is
  // these that are searched.
  struct Standing {
    const Make* make;
    bool is_online;
    bool is_drained;
    bool is_full;
    int free_gpus;
    std::int64_t free_memory;
    const Host* apart;  // One that holds for a task is like no other.

    auto operator<=>(const Standing&) const = default;
  };
  struct Group {
    std::map<std::pair<std::string, WorkerId>, Host*> by_name;
    std::map<std::uint64_t, Host*> parked;  // Longest waiting first.

    const Host& any() const { return *by_name.begin()->second; }
  };
  using Groups = std::map<Standing, Group>;
  // Where a host was last filed.
  struct Filing {
    std::shared_ptr<Make> make;
    Groups::iterator group;
    std::string name;
    std::uint64_t parked;
    std::optional<std::multimap<Deadline, Host*>::iterator> going_offline;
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
    std::map<RunId, Allotment> fenced_allotments;
    TagSet granted_tags;
    bool drained = false;
    bool revoked = false;
    IdentityHolder identity_holder;
    std::optional<OustedSession> ousted;
    std::optional<IdentityConflict> conflict;
    protocol::Room room;  // Less what has been offered since.
    HeldCall* claim = nullptr;
    HeldCall* heartbeat = nullptr;
    std::uint64_t parked = 0;    // While it has both a claim and room, its place in the order of parking.
    std::shared_ptr<Make> make;  // Null after a change to how it is set up, until that is next needed.
    std::optional<Filing> filing;
    bool has_changed = false;  // Since it was filed.

    bool is_online(Deadline now) const;
    bool is_full() const { return parked == 0 && profile && std::ssize(runs) >= profile->slots; }
    void wake_heartbeat() const;
    HostKind kind() const { return profile ? profile->kind : HostKind::worker; }
  };
  struct OpenOffer {
    QueuedTask task;
    Allotment allotment;
    Host* host;
    Deadline made_at;
    bool is_firm = false;  // Other coordinators know of it.
  };
  // The host keeps its GPUs and memory, as they come free, for this queued task.
  struct Hold {
    Host* host;
    TaskQueues::Head head;
  };

  // These need the mutex held.
  Host& host_in_session(const WorkerId& worker, const SessionId& session);
  // Whoever gets a host from these may change it. The first gives null for one that is unknown.
  Host* find_host(const WorkerId& worker);
  Host& known_host(const WorkerId& worker);
  void begin_session(Host& host, const SessionId& session, const HostProfile& profile, Deadline now);
  void renew_leases(Host& host, const std::set<RunId>& runs, Deadline now);
  static void release_heartbeat(Host& host);
  static void note_conflict(Host& host, const std::string& address);
  void mark_seen(Host& host, Deadline now) const;

  Host& changing(Host& host);
  Make& make_of(Host& host);
  // Up to date.
  const Groups& groups(Deadline now);
  void refile(Host& host, Deadline now);
  // Of each group that `which` takes, the host that has been parked longest, in that order.
  std::vector<Host*> longest_parked(const std::function<bool(const Host&)>& which, Deadline now);

  // After a change to what the host may be offered.
  void reconsider(Host& host, Deadline now);
  // Matches every parked host again, if `unsettled_`.
  void settle(Deadline now);
  void match(Host& host, Deadline now);
  void match_parked(const std::function<bool(const Host&)>& which, const std::function<bool()>& is_done,
                    Deadline now);
  // Those that are parked, the least busy first.
  std::vector<Host*> warm_hosts_for(const std::string& source);
  std::optional<TaskQueues::Head> choose_for(Host& host, Deadline now);
  OpenOffer& open_offer(Host& host, const QueuedTask& task, Allotment allotment, Deadline now);
  // Takes it out of the queues, the holds and the offers. Returns whether it was on offer.
  bool unqueue(const QueuedTask& task);
  // False if a later one has been stated.
  bool set_room(Host& host, protocol::Room room);
  void park_if_claiming(Host& host);
  void release_claim(Host& host);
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
  // It has a verdict on so many hosts of each group, the last of which stands for the rest.
  Explanation explanation_of(const QueuedTask& task, const Requirements& needs, std::size_t from_each_group,
                             Deadline now);

  Allotment free_on(const Host& host) const;
  bool has_room(const Host& host, const Allotment& wanted) const {
    return wanted.is_empty() || wanted.fits_in(free_on(host));
  }
  const Hold* hold_on(const Host& host) const;
  // What that task may have of it: all but what is kept for another.
  Allotment open_to(const Host& host, const QueuedTask& task) const;
  void consider_hold(Host& host, const TaskQueues::Head& head, Deadline now);
  void release_holds(const std::function<bool(const Hold&)>& which);
  void release_capped_holds();

  const LeaseTerms terms_;
  std::mutex mutex_;
  bool closed_ = false;
  std::map<WorkerId, Host> hosts_;
  std::map<std::string, std::weak_ptr<Make>, std::less<>> makes_;
  Groups groups_;
  std::vector<Host*> changed_;
  std::multimap<Deadline, Host*> going_offline_;  // Those that are online with no call held.
  std::map<CompanyId, std::uint64_t> policy_versions_;
  std::set<TaskId> unreachable_;
  // A queued task is in exactly one of these two, and no parked host may start one that is in the queues.
  TaskQueues queues_;
  std::map<TaskId, OpenOffer> offers_;
  std::uint64_t parkings_ = 0;
  bool unsettled_ = false;   // Something was freed that a parked host may have been waiting for.
  std::vector<Hold> holds_;  // At most one for a host, and one for a task.
  FairShares shares_;
  WarmHosts warm_hosts_;
  QueueDeadlines deadlines_;
  ProtectedTags protected_tags_;
};

// The claim and the heartbeat of one call, for as long as it is held. Its poll is woken when there may be
// news. One thread at a time may call it.
class Scheduler::HeldCall {
 public:
  struct News {
    std::vector<protocol::Offer> offers;
    std::vector<protocol::Stop> stop;
    std::vector<CompanyId> stale_policies;
    bool was_offered = false;    // Even if each offer has since gone.
    bool host_has_left = false;  // It hung up, and is now offline.
  };

  HeldCall(Scheduler& scheduler, WorkerId worker, const protocol::Sync& call, std::shared_ptr<LongPoll> poll,
           Deadline now);
  HeldCall(const HeldCall&) = delete;
  HeldCall& operator=(const HeldCall&) = delete;
  ~HeldCall();

  // Nothing while it should go on waiting. After an answer, it is held no longer.
  std::optional<News> look(bool must_answer, Deadline now);

 private:
  friend class Scheduler;

  // These need the scheduler's mutex held.
  void add_instructions(Host& host, News& news) const;
  void let_go(Host& host);

  Scheduler& scheduler_;
  const WorkerId worker_;
  const SessionId session_;
  const bool claims_;
  const std::optional<protocol::Heartbeat> heartbeat_;
  const protocol::PolicyVersions policies_;
  const std::shared_ptr<LongPoll> poll_;
  std::vector<TaskId> offered_;
};

}  // namespace trimus::coordinator
