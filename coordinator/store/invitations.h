#pragma once

#include "coordinator/model/worker.h"
#include "coordinator/store/sql.h"

// Invitations, and the tags that their grants protect.
namespace trimus::coordinator {

void insert_invitation(Transaction& db, const Invitation& invitation);
std::optional<Invitation> find_invitation(Snapshot& db, std::string_view secret_hash);
// `prefix` is hex digits.
std::vector<Invitation> find_invitations_by_prefix(Snapshot& db, std::string_view prefix);
std::vector<Invitation> list_open_invitations(Snapshot& db, Timestamp now);
void mark_withdrawn(Transaction& db, const Invitation& invitation, Timestamp now);
void spend(Transaction& db, const Invitation& invitation);

void protect_tags(Transaction& db, const std::set<CompanyId>& companies, const TagSet& tags);
// False if it was not protected.
bool unprotect_tag(Transaction& db, const CompanyId& company, std::string_view name);
ProtectedTags list_protected_tags(Snapshot& db);

}  // namespace trimus::coordinator
