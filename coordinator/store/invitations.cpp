#include "coordinator/store/invitations.h"

#include "coordinator/store/name_lists.h"

namespace trimus::coordinator {
namespace {

const std::string kSelectInvitations =
    "SELECT secret_hash, companies, worker_name, created_by, expires_at, tags, uses, used, withdrawn_at "
    "FROM invitations ";

Invitation read_invitation(Row& row) {
  return {row.text(),          take_companies(row),   row.take_optional<std::string>(),
          row.take<TokenId>(), row.take<Timestamp>(), take_names(row),
          row.take<int>(),     row.take<int>(),       row.take_optional<Timestamp>()};
}

}  // namespace

void insert_invitation(Transaction& db, const Invitation& invitation) {
  db.execute(
      "INSERT INTO invitations (secret_hash, companies, worker_name, created_by, expires_at, tags, uses) "
      "VALUES ($1, $2, $3, $4, $5, $6, $7)",
      invitation.secret_hash, joined(invitation.companies), invitation.worker_name, invitation.created_by,
      invitation.expires_at, joined(invitation.tags), invitation.uses);
}

std::optional<Invitation> find_invitation(Snapshot& db, std::string_view secret_hash) {
  return read_first(db.query(kSelectInvitations + "WHERE secret_hash = $1", secret_hash), read_invitation);
}

std::vector<Invitation> find_invitations_by_prefix(Snapshot& db, std::string_view prefix) {
  return read_each(db.query(kSelectInvitations + "WHERE secret_hash LIKE $1", std::string(prefix) + "%"),
                   read_invitation);
}

std::vector<Invitation> list_open_invitations(Snapshot& db, Timestamp now) {
  return read_each(
      db.query(kSelectInvitations + "WHERE withdrawn_at IS NULL AND used < uses AND expires_at > $1", now),
      read_invitation);
}

void mark_withdrawn(Transaction& db, const Invitation& invitation, Timestamp now) {
  db.execute("UPDATE invitations SET withdrawn_at = $2 WHERE secret_hash = $1", invitation.secret_hash, now);
}

void spend(Transaction& db, const Invitation& invitation) {
  db.execute("UPDATE invitations SET used = used + 1 WHERE secret_hash = $1", invitation.secret_hash);
}

void insert_peer_invitation(Transaction& db, const Invitation& invitation) {
  insert_invitation(db, invitation);
  db.execute("UPDATE invitations SET for_peer = 1 WHERE secret_hash = $1", invitation.secret_hash);
}

bool is_peer_invitation(Snapshot& db, const Invitation& invitation) {
  return db.number("SELECT COUNT(*) FROM invitations WHERE secret_hash = $1 AND for_peer = 1",
                   invitation.secret_hash) > 0;
}

void protect_tags(Transaction& db, const std::set<CompanyId>& companies, const TagSet& tags) {
  for (const CompanyId& company : companies) {
    for (const std::string& tag : tags) {
      db.execute("INSERT INTO protected_tags (company, name) VALUES ($1, $2) ON CONFLICT DO NOTHING", company,
                 tag_name(tag));
    }
  }
}

bool unprotect_tag(Transaction& db, const CompanyId& company, std::string_view name) {
  return db.change("DELETE FROM protected_tags WHERE company = $1 AND name = $2", company, name) > 0;
}

ProtectedTags list_protected_tags(Snapshot& db) {
  ProtectedTags names;
  for (Row& row : db.query("SELECT company, name FROM protected_tags")) {
    const auto company = row.take<CompanyId>();
    names[company].insert(row.text());
  }
  return names;
}

}  // namespace trimus::coordinator
