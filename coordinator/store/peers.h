#pragma once

#include "coordinator/model/peer.h"
#include "coordinator/store/encryption_key.h"
#include "coordinator/store/workers.h"

// A company's peers. One that joined us also has a row among the workers, with the same id, which holds its
// key's fingerprint and its runs.
namespace trimus::coordinator {

void seal_peer_key(Peer& peer, const EncryptionKey& key, std::string_view key_pem);
// Nothing if it is damaged.
std::optional<std::string> open_peer_key(const Peer& peer, const EncryptionKey& key);

void insert_peer(Transaction& db, const Peer& peer);
// Saves the members that change: tags, skills, revocation, authorities, certificate and hop.
void update_peer(Transaction& db, const Peer& peer);
void delete_peer(Transaction& db, const Peer& peer);

std::optional<Peer> find_peer(Snapshot& db, const CompanyId& company, std::string_view name);
std::vector<Peer> list_peers(Snapshot& db, const CompanyId& company);
std::vector<Peer> list_all_peers(Snapshot& db);
// For an id that came from a certificate or from the store. It tells which company the peer belongs to.
std::optional<Peer> load_peer(Snapshot& db, const WorkerId& id);

// As the coordinator that dials the peer last found it, for those that do not.
void save_peer_health(Transaction& db, const Peer& peer, const PeerHealth& health);
PeerHealth load_peer_health(Snapshot& db, const Peer& peer);

}  // namespace trimus::coordinator
