#include "coordinator/store/trust.h"

#include "certs/certificate.h"

namespace trimus::coordinator {

std::optional<StoredAuthority> find_authority(Snapshot& db) {
  Rows rows = db.query("SELECT certificate, sealed_key FROM authorities ORDER BY created_at DESC");
  if (rows.empty()) return std::nullopt;
  return StoredAuthority{rows.front().text(), rows.front().text()};
}

void insert_authority(Transaction& db, const StoredAuthority& authority, Timestamp now) {
  db.execute(
      "INSERT INTO authorities (fingerprint, certificate, sealed_key, created_at) VALUES ($1, $2, $3, $4)",
      certs::fingerprint(authority.certificate_pem), authority.certificate_pem, Bytes{authority.sealed_key},
      now);
}

std::string load_trust_bundle(Snapshot& db) {
  return join(db.list<std::string>("SELECT certificate FROM authorities ORDER BY created_at DESC"), "");
}

std::string first_authority_fingerprint(Snapshot& db) {
  return db.get<std::string>("SELECT fingerprint FROM authorities ORDER BY created_at LIMIT 1");
}

std::set<std::string> remember_server_names(Transaction& db, const std::set<std::string>& names) {
  for (const std::string& name : names)
    db.execute("INSERT INTO server_names (name) VALUES ($1) ON CONFLICT DO NOTHING", name);
  const auto all = db.list<std::string>("SELECT name FROM server_names");
  return {all.begin(), all.end()};
}

}  // namespace trimus::coordinator
