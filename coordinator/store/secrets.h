#pragma once

#include "coordinator/model/agent.h"
#include "coordinator/store/encryption_key.h"
#include "coordinator/store/sql.h"
#include "shared/model/ids.h"

// A company's secrets. A value is sealed to its company and name, so a row copied elsewhere cannot be opened.
namespace trimus::coordinator {

// Makes it, or replaces all but its `created_at`.
void save_secret(Transaction& db, const EncryptionKey& key, const CompanyId& company, const Secret& secret,
                 std::string_view value);
std::optional<Secret> find_secret(Snapshot& db, const CompanyId& company, std::string_view name);
std::vector<Secret> list_secrets(Snapshot& db, const CompanyId& company);
// Nothing if there is none, or it is damaged.
std::optional<std::string> open_secret(Snapshot& db, const EncryptionKey& key, const CompanyId& company,
                                       std::string_view name);
void delete_secret(Transaction& db, const CompanyId& company, std::string_view name);

}  // namespace trimus::coordinator
