#include "coordinator/store/egress.h"

namespace trimus::coordinator {
namespace {

const std::string kSelectRules =
    "SELECT rule, allow_private, created_at FROM egress_rules WHERE company = $1";

}  // namespace

template <>
StoredRule Row::take() {
  const std::string rule = text();
  return {EgressRule::parse(rule, take<bool>()), take<Timestamp>()};
}

std::vector<StoredRule> list_rules(Snapshot& db, const CompanyId& company) {
  return db.list<StoredRule>(kSelectRules, company);
}

std::optional<StoredRule> find_rule(Snapshot& db, const CompanyId& company, const EgressRule& rule) {
  return db.find<StoredRule>(kSelectRules + " AND rule = $2", company, rule);
}

std::size_t count_rules(Snapshot& db, const CompanyId& company) {
  return db.get<std::size_t>("SELECT COUNT(*) FROM egress_rules WHERE company = $1", company);
}

void put_rule(Transaction& db, const CompanyId& company, const EgressRule& rule, Timestamp now) {
  db.execute(
      "INSERT INTO egress_rules (company, rule, allow_private, created_at) VALUES ($1, $2, $3, $4) "
      "ON CONFLICT (company, rule) DO UPDATE SET allow_private = excluded.allow_private",
      company, rule, rule.allow_private, now);
}

void delete_rule(Transaction& db, const CompanyId& company, const EgressRule& rule) {
  db.execute("DELETE FROM egress_rules WHERE company = $1 AND rule = $2", company, rule);
}

std::uint64_t advance_policy_version(Transaction& db, const CompanyId& company) {
  return db.get<std::uint64_t>(
      "UPDATE companies SET policy_version = policy_version + 1 WHERE id = $1 RETURNING policy_version",
      company);
}

protocol::Policy load_policy(Snapshot& db, const CompanyId& company) {
  protocol::Policy policy{
      company, db.get<std::uint64_t>("SELECT policy_version FROM companies WHERE id = $1", company)};
  for (StoredRule& stored : list_rules(db, company)) policy.rules.push_back(std::move(stored.rule));
  return policy;
}

}  // namespace trimus::coordinator
