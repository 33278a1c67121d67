#include "coordinator/scheduler/identity_holder.h"

#include <algorithm>

namespace trimus::coordinator {
namespace {

constexpr std::size_t kMaxRivals = 256;

}  // namespace

void IdentityHolder::hear_holder(Deadline now) { heard_at_ = std::max(heard_at_, now); }

IdentityHolder::Decision IdentityHolder::contest(const std::string& boot_id, Holder holder,
                                                 Clock::duration lease, Deadline now) {
  if (boot_id_.empty() || boot_id == boot_id_) return grant(boot_id, now);

  Rival& rival = rival_in(boot_id);
  // A rival that gave up waiting starts again: the holder's answer of that time proves nothing now.
  if (!rival.waiting_since || now - rival.asked_at > 2 * kPatience) rival.waiting_since = now;
  rival.asked_at = now;
  if (holder == Holder::online && heard_at_ > *rival.waiting_since) {
    note_loser(boot_id);
    return Decision::refused;
  }

  if (holder == Holder::offline && !rival.has_lost) return grant(boot_id, now);
  // A holder with a poll open has had no cause to speak until it was prompted.
  const Deadline silent_since = holder == Holder::online ? *rival.waiting_since : heard_at_;
  const Clock::duration patience =
      std::max<Clock::duration>(kPatience, rival.has_lost ? lease : lease.zero());
  return now - silent_since >= patience ? grant(boot_id, now) : Decision::undecided;
}

void IdentityHolder::note_loser(const std::string& boot_id) { rival_in(boot_id) = {.has_lost = true}; }

IdentityHolder::Rival& IdentityHolder::rival_in(const std::string& boot_id) {
  if (rivals_.size() >= kMaxRivals && !rivals_.contains(boot_id)) rivals_.erase(rivals_.begin());
  return rivals_[boot_id];
}

IdentityHolder::Decision IdentityHolder::grant(const std::string& boot_id, Deadline now) {
  boot_id_ = boot_id;
  rivals_.erase(boot_id);
  hear_holder(now);
  return Decision::granted;
}

}  // namespace trimus::coordinator
