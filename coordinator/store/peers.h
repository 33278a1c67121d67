#pragma once

#include "coordinator/store/encryption_key.h"
#include "coordinator/store/workers.h"

// A company's peers. One that joined us also has a row among the workers, with the same id, which holds its
// key's fingerprint and its runs.
namespace trimus::coordinator {

enum class PeerKind {
  agent,    // Any A2A agent, added by its URL. We dial it.
  inviter,  // An instance that we joined. We dial it, for work in both directions.
  joiner,   // An instance that joined us. It dials us.
};

std::string_view to_string(PeerKind kind);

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

void seal_peer_key(Peer& peer, const EncryptionKey& key, std::string_view key_pem);
// Nothing if it is damaged.
std::optional<std::string> open_peer_key(const Peer& peer, const EncryptionKey& key);

void insert_peer(Transaction& db, const Peer& peer);
// Saves the members that change: tags, skills, revocation, authorities, certificate and hop.
void update_peer(Transaction& db, const Peer& peer);
void delete_peer(Transaction& db, const Peer& peer);

std::optional<Peer> find_peer(Snapshot& db, const CompanyId& company, std::string_view name);
std::vector<Peer> list_peers(Snapshot& db, const CompanyId& company);
// For an id that came from a certificate or from the store. It tells which company the peer belongs to.
std::optional<Peer> load_peer(Snapshot& db, const WorkerId& id);

struct PeerHealth {
  std::optional<std::string> problem;
  std::optional<Timestamp> last_seen_at;
};

// As the coordinator that dials the peer last found it, for those that do not.
void save_peer_health(Transaction& db, const Peer& peer, const PeerHealth& health);
PeerHealth load_peer_health(Snapshot& db, const Peer& peer);

}  // namespace trimus::coordinator
