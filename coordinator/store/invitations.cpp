#include "coordinator/store/invitations.h"

namespace trimus::coordinator {
namespace {

const std::string kSelectInvitations =
    "SELECT secret_hash, companies, worker_name, created_by, expires_at, tags, uses, used, withdrawn_at, "
    "for_peer FROM invitations ";

}  // namespace

template <>
Invitation Row::take() {
  return {text(),
          take<std::set<CompanyId>>(),
          take_optional<std::string>(),
          take<TokenId>(),
          take<Timestamp>(),
          take<TagSet>(),
          take<int>(),
          take<int>(),
          take_optional<Timestamp>(),
          take<bool>()};
}

void insert_invitation(Transaction& db, const Invitation& invitation) {
  db.execute(
      "INSERT INTO invitations (secret_hash, companies, worker_name, created_by, expires_at, tags, uses, "
      "for_peer) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
      invitation.secret_hash, invitation.companies, invitation.worker_name, invitation.created_by,
      invitation.expires_at, invitation.tags, invitation.uses, invitation.for_peer);
}

std::optional<Invitation> find_invitation(Snapshot& db, std::string_view secret_hash) {
  return db.find<Invitation>(kSelectInvitations + "WHERE secret_hash = $1", secret_hash);
}

std::vector<Invitation> find_invitations_by_prefix(Snapshot& db, std::string_view prefix) {
  return db.list<Invitation>(kSelectInvitations + "WHERE secret_hash LIKE $1", std::string(prefix) + "%");
}

std::vector<Invitation> list_open_invitations(Snapshot& db, Timestamp now) {
  return db.list<Invitation>(
      kSelectInvitations + "WHERE withdrawn_at IS NULL AND used < uses AND expires_at > $1", now);
}

void mark_withdrawn(Transaction& db, const Invitation& invitation, Timestamp now) {
  db.execute("UPDATE invitations SET withdrawn_at = $2 WHERE secret_hash = $1", invitation.secret_hash, now);
}

void spend(Transaction& db, const Invitation& invitation) {
  db.execute("UPDATE invitations SET used = used + 1 WHERE secret_hash = $1", invitation.secret_hash);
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
  for (const auto& [company, name] :
       db.list<CompanyId, std::string>("SELECT company, name FROM protected_tags"))
    names[company].insert(name);
  return names;
}

}  // namespace trimus::coordinator
