#include "coordinator/store/trust.h"

#include "certs/certificate.h"

namespace trimus::coordinator {

std::optional<StoredAuthority> find_authority(Snapshot& db) {
  return read_first(db.query("SELECT certificate, sealed_key FROM authorities ORDER BY created_at DESC"),
                    [](Row& row) { return StoredAuthority{row.text(), row.text()}; });
}

void insert_authority(Transaction& db, const StoredAuthority& authority, Timestamp now) {
  db.execute(
      "INSERT INTO authorities (fingerprint, certificate, sealed_key, created_at) VALUES ($1, $2, $3, $4)",
      certs::fingerprint(authority.certificate_pem), authority.certificate_pem, Bytes{authority.sealed_key},
      now);
}

std::string load_trust_bundle(Snapshot& db) {
  std::string bundle;
  for (Row& row : db.query("SELECT certificate FROM authorities ORDER BY created_at DESC"))
    bundle += row.text();
  return bundle;
}

std::string first_authority_fingerprint(Snapshot& db) {
  return db.query("SELECT fingerprint FROM authorities ORDER BY created_at LIMIT 1").at(0).text();
}

std::set<std::string> remember_server_names(Transaction& db, const std::set<std::string>& names) {
  for (const std::string& name : names)
    db.execute("INSERT INTO server_names (name) VALUES ($1) ON CONFLICT DO NOTHING", name);
  std::set<std::string> all;
  for (Row& row : db.query("SELECT name FROM server_names")) all.insert(row.text());
  return all;
}

}  // namespace trimus::coordinator
