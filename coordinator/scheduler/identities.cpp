// The part of Scheduler that keeps a worker's identity to one process at a time.
#include <algorithm>
#include <utility>

#include "coordinator/model/refusals.h"
#include "coordinator/scheduler/scheduler.h"
#include "shared/log/log.h"

namespace trimus::coordinator {

void Scheduler::take_identity(const WorkerId& worker, const protocol::Hello& hello,
                              const std::string& address, Deadline now) {
  const std::lock_guard lock(mutex_);
  Host& host = known_host(worker);
  if (host.session == hello.session) return;
  if (std::ranges::count(host.replaced_sessions, hello.session) > 0) throw session_replaced();

  IdentityHolder::Holder holder = IdentityHolder::Holder::unknown;
  if (host.session)
    holder = host.is_online(now) ? IdentityHolder::Holder::online : IdentityHolder::Holder::offline;
  const std::string earlier_boot_id = host.identity_holder.boot_id();
  switch (host.identity_holder.contest(hello.boot_id, holder, terms_.lease, now)) {
    case IdentityHolder::Decision::granted:
      if (host.session && earlier_boot_id != hello.boot_id)
        host.ousted = OustedSession{*host.session, earlier_boot_id};
      return;
    case IdentityHolder::Decision::undecided:
      // Its heartbeat returns, and a worker that is alive sends the next at once.
      if (holder == IdentityHolder::Holder::online) release_heartbeat(host);
      throw http::Error(503, protocol::code::kIdentityContested,
                        "this worker was last connected from another host or boot, which has a moment to "
                        "show that it is still there");
    case IdentityHolder::Decision::refused:
      note_conflict(host, address);
      throw http::Error(409, protocol::code::kIdentityInUse,
                        "identity conflict: the worker " + host.identity.name +
                            " is already running elsewhere, so its state directory was copied, and each "
                            "host must join by itself");
  }
}

std::optional<std::string> Scheduler::note_caller(const WorkerId& worker, const SessionId& session,
                                                  const std::string& address) {
  const std::lock_guard lock(mutex_);
  Host* host = find_host(worker);
  if (host == nullptr || !host->ousted || host->ousted->session != session) return std::nullopt;
  // It was taken for dead, and was only cut off.
  std::string boot_id = std::exchange(host->ousted, std::nullopt).value().boot_id;
  host->identity_holder.note_loser(boot_id);
  note_conflict(*host, address);
  return boot_id;
}

void Scheduler::shut_out(const WorkerId& worker, Deadline now) {
  const std::lock_guard lock(mutex_);
  Host& host = known_host(worker);
  host.revoked = true;
  host.make.reset();
  if (host.session) host.replaced_sessions.push_back(*std::exchange(host.session, std::nullopt));
  host.identity_holder = {};
  host.ousted.reset();
  host.conflict.reset();
  host.online_until = Deadline::min();
  release_heartbeat(host);
  release_claim(host);
  release_holds([&](const Hold& hold) { return hold.host == &host; });
  withdraw_offers([&](const OpenOffer& open) { return open.host == &host; }, now);
}

void Scheduler::note_conflict(Host& host, const std::string& address) {
  const Timestamp now = wall_now();
  // A service manager may restart the loser for ever.
  if (!host.conflict || host.conflict->address != address ||
      now - host.conflict->at > std::chrono::minutes(10)) {
    log::warn(
        "identity conflict: a second copy of worker {} called from {}, and was refused; enrol that host by "
        "itself",
        host.identity.name, address);
  }
  host.conflict = IdentityConflict{now, address};
}

}  // namespace trimus::coordinator
