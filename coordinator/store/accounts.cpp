#include "coordinator/store/accounts.h"

#include "certs/trust.h"

namespace trimus::coordinator {
namespace {

const std::string kSelectCompanies =
    "SELECT id, policy_version, created_at, weight, max_running FROM companies ";
const std::string kSelectTokens =
    "SELECT id, name, role, company, created_at, expires_at, revoked_at, agents FROM tokens ";

}  // namespace

template <>
Company Row::take() {
  return {take<CompanyId>(), take<std::uint64_t>(), take<Timestamp>(), {take<int>(), take_optional<int>()}};
}

template <>
Token Row::take() {
  return {.id = take<TokenId>(),
          .name = text(),
          .role = parse_role(text()),
          .company = take_optional<CompanyId>(),
          .created_at = take<Timestamp>(),
          .expires_at = take_optional<Timestamp>(),
          .revoked_at = take_optional<Timestamp>(),
          .agents = take<std::set<std::string>>()};
}

std::optional<Company> find_company(Snapshot& db, const CompanyId& id) {
  return db.find<Company>(kSelectCompanies + "WHERE id = $1", id);
}

std::vector<Company> list_companies(Snapshot& db) { return db.list<Company>(kSelectCompanies); }

bool insert_company(Transaction& db, const CompanyId& id, Timestamp now) {
  return db.change(
             "INSERT INTO companies (id, policy_version, created_at) VALUES ($1, 1, $2) "
             "ON CONFLICT DO NOTHING",
             id, now) == 1;
}

void save_share(Transaction& db, const CompanyId& id, const Share& share) {
  db.execute("UPDATE companies SET weight = $2, max_running = $3 WHERE id = $1", id, share.weight,
             share.max_running);
}

std::string insert_token(Transaction& db, const Token& token) {
  std::string secret = certs::generate_secret("trimus_token_");
  db.execute(
      "INSERT INTO tokens (id, name, role, company, secret_hash, created_at, expires_at, agents) "
      "VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
      token.id, token.name, token.role, token.company, certs::hash_secret(secret), token.created_at,
      token.expires_at, token.agents);
  return secret;
}

std::optional<Token> find_token(Snapshot& db, std::string_view secret) {
  return db.find<Token>(kSelectTokens + "WHERE secret_hash = $1", certs::hash_secret(secret));
}

std::optional<Token> find_token(Snapshot& db, const TokenId& id) {
  return db.find<Token>(kSelectTokens + "WHERE id = $1", id);
}

std::vector<Token> list_tokens(Snapshot& db, const std::optional<CompanyId>& company) {
  return company ? db.list<Token>(kSelectTokens + "WHERE company = $1", *company)
                 : db.list<Token>(kSelectTokens);
}

void revoke_token(Transaction& db, const Token& token, Timestamp now) {
  db.execute("UPDATE tokens SET revoked_at = $2 WHERE id = $1 AND revoked_at IS NULL", token.id, now);
  db.execute("UPDATE invitations SET expires_at = $2 WHERE created_by = $1 AND expires_at > $2", token.id,
             now);
}

}  // namespace trimus::coordinator
