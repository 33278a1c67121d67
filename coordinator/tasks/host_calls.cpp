// The part of Lifecycle that keeps a host's session: its hellos, renewals and waits.
#include "coordinator/model/refusals.h"
#include "coordinator/store/egress.h"
#include "coordinator/store/leases.h"
#include "coordinator/tasks/deleting.h"
#include "coordinator/tasks/lifecycle.h"
#include "coordinator/tasks/untrusted.h"

namespace trimus::coordinator {
namespace {

// Under the idle timeout of most proxies, however long the lease is.
constexpr Clock::duration kLongestHeartbeat = std::chrono::seconds(40);

}  // namespace

protocol::HelloReply Lifecycle::hello(const WorkerIdentity& worker, protocol::Hello hello, Deadline now,
                                      const std::string& address) {
  sanitize(hello);
  note_caller(worker.id, hello.session, address);
  const Deadline asked_at = Clock::now();
  try {
    return store_.write([&](Transaction& db) {
      require_unrevoked(db, worker.id);
      save_profile(db, worker.id, hello.version, hello.profile);
      save_boot_id(db, worker.id, hello.boot_id);
      protocol::HelloReply reply{.lease = scheduler_.terms().lease};
      if (scheduler_.kind_of(worker.id) == HostKind::worker) {
        reply.guardrails = guardrails_;
        for (const CompanyId& company : worker.companies) reply.policies.push_back(load_policy(db, company));
      }
      // Old renewals that were caught up for this write must not pass for the holder's answer to it.
      now += Clock::now() - asked_at;
      // Not a hook, since it can refuse. A session that outlives a failed commit is harmless: the worker
      // repeats its hello.
      scheduler_.take_identity(worker.id, hello, address, now);
      scheduler_.open_session(worker.id, hello.session, hello.profile, now);
      EventBus::tell_others(db,
                            events::SessionOpened{worker.id, hello.session, hello.boot_id, hello.profile});
      return reply;
    });
  } catch (const http::Error& refusal) {
    if (refusal.code() == protocol::code::kIdentityContested) tell_others(events::Prompted{worker.id});
    if (refusal.code() == protocol::code::kIdentityInUse)
      tell_others(events::CopyRefused{worker.id, hello.boot_id, address});
    throw;
  }
}

void Lifecycle::note_caller(const WorkerId& worker, const SessionId& session, const std::string& address) {
  if (auto boot_id = scheduler_.note_caller(worker, session, address))
    tell_others(events::CopyRefused{worker, std::move(*boot_id), address});
}

void Lifecycle::call_the_roll() { tell_others(events::Prompted{}); }

void Lifecycle::tell_others(const events::Event& event) {
  store_.share([&](Transaction& db) { EventBus::tell_others(db, event); });
}

protocol::SyncReply Lifecycle::sync(const WorkerIdentity& worker, protocol::Sync call, Deadline now) {
  for (const HeldSync held = begin_sync(worker, std::move(call), now);; held.poll->wait()) {
    if (auto reply = held.look()) return *std::move(reply);
  }
}

Lifecycle::HeldSync Lifecycle::begin_sync(const WorkerIdentity& worker, protocol::Sync call, Deadline now) {
  const Deadline began = Clock::now();
  scheduler_.require_session(worker.id, call.session);
  const auto reply = std::make_shared<protocol::SyncReply>();
  if (call.heartbeat) reply->stop = renew(worker, call, now);
  write_for(worker, call, *reply, now);
  if (call.starts_runs()) call.room.reset();  // It is filled.

  Clock::duration wait = call.wait;
  if (call.heartbeat)
    wait = std::min({wait, Clock::duration(scheduler_.terms().lease) / 3, kLongestHeartbeat});
  const auto poll = std::make_shared<LongPoll>(began + wait);
  if (!call.claims && !call.heartbeat) return {poll, [reply] { return std::optional(std::move(*reply)); }};
  call.reports = {};
  auto held = std::make_shared<Scheduler::HeldCall>(scheduler_, worker.id, call, poll, now);
  auto look = [=, this, id = worker.id,
               call = std::move(call)]() mutable -> std::optional<protocol::SyncReply> {
    const Deadline later = now + (Clock::now() - began);
    while (auto news = held->look(!reply->is_empty(), later)) {
      const bool was_offered = news->was_offered;
      deliver(id, call.session, *std::move(news), *reply, later);
      // If its task was cancelled, or another coordinator was quicker, a bare claim goes on. One with a
      // heartbeat returns, since its Room may be out of date.
      if (!was_offered || !reply->is_empty() || call.heartbeat || poll->is_over()) return std::move(*reply);
      held = std::make_shared<Scheduler::HeldCall>(scheduler_, id, call, poll, later);
    }
    return std::nullopt;
  };
  return {poll, std::move(look)};
}

std::vector<protocol::Stop> Lifecycle::renew(const WorkerIdentity& worker, const protocol::Sync& call,
                                             Deadline now) {
  const protocol::Heartbeat& heartbeat = call.heartbeat.value();
  store_.share([&](Transaction& db) {
    scheduler_.require_session(worker.id, call.session);
    // A heartbeat may list any number of runs, and only real ones are worth a write.
    const events::Renewed renewed{worker.id, call.session, scheduler_.known_among(worker.id, heartbeat.runs)};
    for (const RunId& run : renewed.runs) save_lease(db, worker.id, run, scheduler_.terms().lease);
    EventBus::tell_others(db, renewed);
    if (call.room && call.claims)
      EventBus::tell_others(db,
                            events::RoomStated{worker.id, call.session, call.room->slots, call.room->number});
  });

  std::vector<protocol::Stop> stop;
  // A run without a lease is not always fenced: the worker journals its id before it starts.
  for (const RunId& id : scheduler_.renew(worker.id, call.session, heartbeat, now)) {
    store_.read([&](Snapshot& db) {
      // One that is executing and unknown began after the backup that this store was restored from.
      bool is_given_up = heartbeat.executing.contains(id);
      for (const CompanyId& company : worker.companies) {
        const auto run = find_run(db, company, id);
        if (run && run->worker == worker.id) is_given_up = run->is_fenced();
      }
      if (is_given_up) stop.push_back({id, reason::kSuperseded});
    });
  }
  for (protocol::Stop& order : conversation_removals(store_, worker.id, heartbeat))
    stop.push_back(std::move(order));
  return stop;
}

void Lifecycle::deliver(const WorkerId& worker, const SessionId& session, Scheduler::HeldCall::News news,
                        protocol::SyncReply& reply, Deadline now) {
  if (!news.offers.empty() || news.host_has_left) {
    store_.share([&](Transaction& db) {
      for (const protocol::Offer& offer : std::exchange(news.offers, {})) {
        const auto task = scheduler_.firm_up_offer(worker, session, offer.task, now);
        if (!task) continue;
        news.offers.push_back({task->company, task->id, task->attempt});
        EventBus::tell_others(db, events::Offered{worker, *task});
      }
      // It may have left for another coordinator.
      if (news.host_has_left && !scheduler_.presence(worker, Clock::now()).online)
        EventBus::tell_others(db, events::WentOffline{worker});
    });
  }
  reply.offers.insert(reply.offers.end(), news.offers.begin(), news.offers.end());
  reply.stop.insert(reply.stop.end(), news.stop.begin(), news.stop.end());
  for (const CompanyId& company : news.stale_policies)
    reply.policies.push_back(store_.read([&](Snapshot& db) { return load_policy(db, company); }));
}

}  // namespace trimus::coordinator
