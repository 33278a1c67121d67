// The part of Lifecycle for the calls of a host that change no task: hello, claim and heartbeat.
#include "coordinator/model/refusals.h"
#include "coordinator/store/egress.h"
#include "coordinator/store/leases.h"
#include "coordinator/tasks/lifecycle.h"
#include "coordinator/tasks/untrusted.h"

namespace trimus::coordinator {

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

std::optional<protocol::Offer> Lifecycle::claim(const WorkerId& worker, const SessionId& session,
                                                const LongPoll& poll, Deadline now) {
  for (;; now = Clock::now()) {
    const Deadline parked_at = Clock::now();
    std::optional<protocol::Offer> offer = scheduler_.claim(worker, session, poll, now);
    if (!offer) return offer;
    store_.share([&](Transaction& db) {
      const auto task =
          scheduler_.firm_up_offer(worker, session, offer->task, now + (Clock::now() - parked_at));
      if (!task) return offer.reset();
      offer = {task->company, task->id, task->attempt};
      EventBus::tell_others(db, events::Offered{worker, *task});
    });
    if (offer || Clock::now() >= poll.until) return offer;
  }
}

protocol::HeartbeatReply Lifecycle::heartbeat(const WorkerIdentity& worker,
                                              const protocol::Heartbeat& heartbeat, const LongPoll& poll,
                                              Deadline now) {
  store_.share([&](Transaction& db) {
    scheduler_.require_session(worker.id, heartbeat.session);
    // A heartbeat may list any number of runs, and only real ones are worth a write.
    const events::Renewed renewed{worker.id, heartbeat.session,
                                  scheduler_.known_among(worker.id, heartbeat.runs)};
    for (const RunId& run : renewed.runs) save_lease(db, worker.id, run, scheduler_.terms().lease);
    EventBus::tell_others(db, renewed);
  });

  protocol::HeartbeatReply reply;
  // A run without a lease is not always fenced: the worker journals its id before it confirms.
  for (const RunId& id : scheduler_.renew(worker.id, heartbeat, now)) {
    store_.read([&](Snapshot& db) {
      // One that is executing and unknown began after the backup that this store was restored from.
      bool is_given_up = heartbeat.executing.contains(id);
      for (const CompanyId& company : worker.companies) {
        const auto run = find_run(db, company, id);
        if (run && run->worker == worker.id) is_given_up = run->is_fenced();
      }
      if (is_given_up) reply.stop.push_back({id, reason::kSuperseded});
    });
  }
  if (!reply.stop.empty()) return reply;

  Scheduler::Instructions instructions = scheduler_.await_instructions(worker.id, heartbeat, poll);
  if (instructions.host_has_left) {
    store_.share([&](Transaction& db) {
      // It may have left for another coordinator.
      if (!scheduler_.presence(worker.id, Clock::now()).online)
        EventBus::tell_others(db, events::WentOffline{worker.id});
    });
  }
  reply.stop = std::move(instructions.stop);
  for (const CompanyId& company : instructions.stale_policies) {
    reply.policies.push_back(store_.read([&](Snapshot& db) { return load_policy(db, company); }));
  }
  return reply;
}

}  // namespace trimus::coordinator
