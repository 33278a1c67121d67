#pragma once

#include "coordinator/store/sql.h"
#include "shared/protocol/messages.h"

// Each company's allowlist.
namespace trimus::coordinator {

struct StoredRule {
  EgressRule rule;
  Timestamp created_at;
};

std::vector<StoredRule> list_rules(Snapshot& db, const CompanyId& company);
std::optional<StoredRule> find_rule(Snapshot& db, const CompanyId& company, const EgressRule& rule);
std::size_t count_rules(Snapshot& db, const CompanyId& company);
// Adds the rule, or changes whether an existing one allows private addresses.
void put_rule(Transaction& db, const CompanyId& company, const EgressRule& rule, Timestamp now);
void delete_rule(Transaction& db, const CompanyId& company, const EgressRule& rule);
// Call once in a transaction that changed rules. Returns the new version.
std::uint64_t advance_policy_version(Transaction& db, const CompanyId& company);
protocol::Policy load_policy(Snapshot& db, const CompanyId& company);

}  // namespace trimus::coordinator
