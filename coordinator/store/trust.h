#pragma once

#include <set>
#include <string>

#include "coordinator/store/sql.h"

// What the instance's hosts and clients recognise it by.
namespace trimus::coordinator {

struct StoredAuthority {
  std::string certificate_pem;
  std::string sealed_key;
};

std::optional<StoredAuthority> find_authority(Snapshot& db);
void insert_authority(Transaction& db, const StoredAuthority& authority, Timestamp now);

// The PEM of every authority. The first is the one that issues.
std::string load_trust_bundle(Snapshot& db);

// The instance has it for life, through restores too.
std::string first_authority_fingerprint(Snapshot& db);

// Adds to the names that the coordinator has gone by, and returns them all.
std::set<std::string> remember_server_names(Transaction& db, const std::set<std::string>& names);

}  // namespace trimus::coordinator
