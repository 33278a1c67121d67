#pragma once

#include <optional>
#include <vector>

#include "shared/model/ids.h"
#include "shared/model/tags.h"
#include "shared/text/enum_names.h"
#include "shared/time/clock.h"

// Other instances and A2A agents, which a company can hand tasks to.
namespace trimus::coordinator {

enum class PeerKind {
  agent,    // Any A2A agent, added by its URL. We dial it.
  inviter,  // An instance that we joined. We dial it, for work in both directions.
  joiner,   // An instance that joined us. It dials us.
};

inline constexpr EnumNames<PeerKind, 3> kPeerKinds{
    "kind of peer",
    {{{PeerKind::agent, "agent"}, {PeerKind::inviter, "inviter"}, {PeerKind::joiner, "joiner"}}}};
inline std::string_view to_string(PeerKind kind) { return kPeerKinds.name_of(kind); }

struct Peer {
  CompanyId company;
  WorkerId id;
  std::string name;
  PeerKind kind = PeerKind::agent;
  TagSet tags;
  std::vector<std::string> skills;  // As it last told them.
  Timestamp created_at;
  std::optional<Timestamp> revoked_at;

  // For one that we dial.
  std::string url;
  std::string authorities_pem;        // Empty for the system's.
  std::optional<std::string> secret;  // The name of the one that holds an agent's bearer token.
  bool added_by_operator = false;     // That is consent to a private address.

  // For an inviter.
  std::string invitation_hash;
  std::string sealed_key;
  std::string certificate_pem;
  std::string hop;  // What stands for its company in a `via` chain.

  // Its key is kept so that the join can be repeated. It is not a peer yet.
  bool is_joining() const { return kind == PeerKind::inviter && certificate_pem.empty(); }
};

struct PeerHealth {
  std::optional<std::string> problem;
  std::optional<Timestamp> last_seen_at;
};

}  // namespace trimus::coordinator
