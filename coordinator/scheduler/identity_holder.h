#pragma once

#include <map>
#include <optional>
#include <string>

#include "shared/time/clock.h"

namespace trimus::coordinator {

// Decides which boot id (see protocol::Hello) holds one worker's identity. A new boot id may be the same host
// after a reboot, or a copy of its state directory. Only the holder can tell which, by being alive.
class IdentityHolder {
 public:
  // Longer than a worker pauses between attempts, so a holder that is alive is heard within it.
  static constexpr std::chrono::seconds kPatience{10};

  // `unknown` is for a holder that has not called since this coordinator started.
  enum class Holder { online, offline, unknown };
  enum class Decision { granted, undecided, refused };

  IdentityHolder() = default;
  IdentityHolder(std::string boot_id, Deadline now) : boot_id_(std::move(boot_id)), heard_at_(now) {}

  const std::string& boot_id() const { return boot_id_; }
  void hear_holder(Deadline now);
  // After `undecided`, prompt the holder to call, and have the newcomer ask again. One that has lost before
  // must wait for a `lease` of silence, so that it does not slip in while the holder restarts.
  Decision contest(const std::string& boot_id, Holder holder, Clock::duration lease, Deadline now);
  void note_loser(const std::string& boot_id);
  // Without a contest, as when another coordinator has held one.
  Decision grant(const std::string& boot_id, Deadline now);

 private:
  struct Rival {
    std::optional<Deadline> waiting_since;
    Deadline asked_at;
    bool has_lost = false;
  };

  Rival& rival_in(const std::string& boot_id);

  std::string boot_id_;
  Deadline heard_at_;
  std::map<std::string, Rival> rivals_;
};

}  // namespace trimus::coordinator
