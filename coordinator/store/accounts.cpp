#include "coordinator/store/accounts.h"

#include "certs/trust.h"
#include "coordinator/store/name_lists.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

const std::string kSelectTokens =
    "SELECT id, name, role, company, created_at, expires_at, revoked_at, agents FROM tokens ";

Company read_company(Row& row) {
  return {row.take<CompanyId>(),
          row.take<std::uint64_t>(),
          row.take<Timestamp>(),
          {row.take<int>(), row.take_optional<int>()}};
}

Token read_token(Row& row) {
  return {.id = row.take<TokenId>(),
          .name = row.text(),
          .role = parse_role(row.text()),
          .company = row.take_optional<CompanyId>(),
          .created_at = row.take<Timestamp>(),
          .expires_at = row.take_optional<Timestamp>(),
          .revoked_at = row.take_optional<Timestamp>(),
          .agents = take_names(row)};
}

}  // namespace

std::optional<Company> find_company(Snapshot& db, const CompanyId& id) {
  return read_first(
      db.query("SELECT id, policy_version, created_at, weight, max_running FROM companies WHERE id = $1", id),
      read_company);
}

std::vector<Company> list_companies(Snapshot& db) {
  return read_each(db.query("SELECT id, policy_version, created_at, weight, max_running FROM companies"),
                   read_company);
}

bool insert_company(Transaction& db, const CompanyId& id, Timestamp now) {
  return db.change(
             "INSERT INTO companies (id, policy_version, created_at) VALUES ($1, 1, $2) ON CONFLICT DO "
             "NOTHING",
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
      token.id, token.name, to_string(token.role), token.company, certs::hash_secret(secret),
      token.created_at, token.expires_at, join({token.agents.begin(), token.agents.end()}, ","));
  return secret;
}

std::optional<Token> find_token(Snapshot& db, std::string_view secret) {
  return read_first(db.query(kSelectTokens + "WHERE secret_hash = $1", certs::hash_secret(secret)),
                    read_token);
}

std::optional<Token> find_token(Snapshot& db, const TokenId& id) {
  return read_first(db.query(kSelectTokens + "WHERE id = $1", id), read_token);
}

std::vector<Token> list_tokens(Snapshot& db, const std::optional<CompanyId>& company) {
  return read_each(
      company ? db.query(kSelectTokens + "WHERE company = $1", *company) : db.query(kSelectTokens),
      read_token);
}

void revoke_token(Transaction& db, const Token& token, Timestamp now) {
  db.execute("UPDATE tokens SET revoked_at = $2 WHERE id = $1 AND revoked_at IS NULL", token.id, now);
  db.execute("UPDATE invitations SET expires_at = $2 WHERE created_by = $1 AND expires_at > $2", token.id,
             now);
}

}  // namespace trimus::coordinator
