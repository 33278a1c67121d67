#pragma once

#include <map>
#include <set>

#include "coordinator/store/sql.h"
#include "shared/model/ids.h"
#include "shared/model/tags.h"

// Invitations, and the tags that their grants protect.
namespace trimus::coordinator {

struct Invitation {
  std::string secret_hash;
  std::set<CompanyId> companies;
  std::optional<std::string> worker_name;
  TokenId created_by;
  Timestamp expires_at;
  TagSet tags;  // Its workers are granted these.
  int uses = 1;
  int used = 0;
  std::optional<Timestamp> withdrawn_at;

  std::string id() const { return secret_hash.substr(0, 32); }
  bool is_open(Timestamp now) const { return !withdrawn_at && used < uses && now < expires_at; }
};

void insert_invitation(Transaction& db, const Invitation& invitation);
std::optional<Invitation> find_invitation(Snapshot& db, std::string_view secret_hash);
// `prefix` is hex digits.
std::vector<Invitation> find_invitations_by_prefix(Snapshot& db, std::string_view prefix);
std::vector<Invitation> list_open_invitations(Snapshot& db, Timestamp now);
void mark_withdrawn(Transaction& db, const Invitation& invitation, Timestamp now);
void spend(Transaction& db, const Invitation& invitation);

// Such an invitation enrols no worker, and no other enrols a peer.
void insert_peer_invitation(Transaction& db, const Invitation& invitation);
bool is_peer_invitation(Snapshot& db, const Invitation& invitation);

// Names of tags that count, for a company's tasks, only on a worker that was granted them.
using ProtectedTags = std::map<CompanyId, std::set<std::string>>;
void protect_tags(Transaction& db, const std::set<CompanyId>& companies, const TagSet& tags);
// False if it was not protected.
bool unprotect_tag(Transaction& db, const CompanyId& company, std::string_view name);
ProtectedTags list_protected_tags(Snapshot& db);

}  // namespace trimus::coordinator
