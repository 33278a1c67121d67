#include "coordinator/store/egress.h"

namespace trimus::coordinator {
namespace {

const std::string kSelectRules =
    "SELECT rule, allow_private, created_at FROM egress_rules WHERE company = $1";

StoredRule read_rule(Row& row) {
  const std::string text = row.text();
  return {EgressRule::parse(text, row.take<bool>()), row.take<Timestamp>()};
}

}  // namespace

std::vector<StoredRule> list_rules(Snapshot& db, const CompanyId& company) {
  return read_each(db.query(kSelectRules, company), read_rule);
}

std::optional<StoredRule> find_rule(Snapshot& db, const CompanyId& company, const EgressRule& rule) {
  return read_first(db.query(kSelectRules + " AND rule = $2", company, rule), read_rule);
}

std::size_t count_rules(Snapshot& db, const CompanyId& company) {
  return static_cast<std::size_t>(db.number("SELECT COUNT(*) FROM egress_rules WHERE company = $1", company));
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
  return static_cast<std::uint64_t>(db.number(
      "UPDATE companies SET policy_version = policy_version + 1 WHERE id = $1 RETURNING policy_version",
      company));
}

protocol::Policy load_policy(Snapshot& db, const CompanyId& company) {
  const std::int64_t version = db.number("SELECT policy_version FROM companies WHERE id = $1", company);
  protocol::Policy policy{company, static_cast<std::uint64_t>(version)};
  for (StoredRule& stored : list_rules(db, company)) policy.rules.push_back(std::move(stored.rule));
  return policy;
}

}  // namespace trimus::coordinator
