#include "coordinator/store/peers.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace trimus::coordinator {
namespace {

const std::string kColumns =
    "company, id, name, kind, tags, skills, created_at, revoked_at, url, authorities, secret, "
    "added_by_operator, invitation, sealed_key, certificate, hop";
const std::string kSelectPeers = "SELECT " + kColumns + " FROM peers ";

std::string key_purpose_of(const Peer& peer) {
  return fmt::format("peer key {}/{}", peer.company.str(), peer.id.str());
}

}  // namespace

template <>
Peer Row::take() {
  return {take<CompanyId>(),
          take<WorkerId>(),
          text(),
          kPeerKinds.parse(text()),
          take<TagSet>(),
          parse_json(text()).get<std::vector<std::string>>(),
          take<Timestamp>(),
          take_optional<Timestamp>(),
          text(),
          text(),
          take_optional<std::string>(),
          take<bool>(),
          text(),
          take_optional<std::string>().value_or(""),
          text(),
          text()};
}

void seal_peer_key(Peer& peer, const EncryptionKey& key, std::string_view key_pem) {
  peer.sealed_key = key.seal(key_pem, key_purpose_of(peer));
}

std::optional<std::string> open_peer_key(const Peer& peer, const EncryptionKey& key) {
  return key.unseal(peer.sealed_key, key_purpose_of(peer));
}

void insert_peer(Transaction& db, const Peer& peer) {
  const auto sealed_key = peer.sealed_key.empty() ? std::nullopt : std::optional(Bytes{peer.sealed_key});
  db.execute("INSERT INTO peers (" + kColumns +
                 ") VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)",
             peer.company, peer.id, peer.name, peer.kind, peer.tags, to_text(peer.skills), peer.created_at,
             peer.revoked_at, peer.url, peer.authorities_pem, peer.secret, peer.added_by_operator,
             peer.invitation_hash, sealed_key, peer.certificate_pem, peer.hop);
}

void update_peer(Transaction& db, const Peer& peer) {
  db.execute(
      "UPDATE peers SET tags = $3, skills = $4, revoked_at = $5, authorities = $6, certificate = $7, "
      "hop = $8 WHERE company = $1 AND id = $2",
      peer.company, peer.id, peer.tags, to_text(peer.skills), peer.revoked_at, peer.authorities_pem,
      peer.certificate_pem, peer.hop);
}

void delete_peer(Transaction& db, const Peer& peer) {
  db.execute("DELETE FROM peers WHERE company = $1 AND id = $2", peer.company, peer.id);
}

std::optional<Peer> find_peer(Snapshot& db, const CompanyId& company, std::string_view name) {
  return db.find<Peer>(kSelectPeers + "WHERE company = $1 AND name = $2", company, name);
}

std::vector<Peer> list_peers(Snapshot& db, const CompanyId& company) {
  return db.list<Peer>(kSelectPeers + "WHERE company = $1", company);
}

std::vector<Peer> list_all_peers(Snapshot& db) { return db.list<Peer>(kSelectPeers); }

std::optional<Peer> load_peer(Snapshot& db, const WorkerId& id) {
  return db.find<Peer>(kSelectPeers + "WHERE id = $1", id);
}

void save_peer_health(Transaction& db, const Peer& peer, const PeerHealth& health) {
  db.execute("UPDATE peers SET problem = $3, last_seen_at = $4 WHERE company = $1 AND id = $2", peer.company,
             peer.id, health.problem, health.last_seen_at);
}

PeerHealth load_peer_health(Snapshot& db, const Peer& peer) {
  Rows rows = db.query("SELECT problem, last_seen_at FROM peers WHERE company = $1 AND id = $2", peer.company,
                       peer.id);
  if (rows.empty()) return {};
  return {rows.front().take_optional<std::string>(), rows.front().take_optional<Timestamp>()};
}

}  // namespace trimus::coordinator
