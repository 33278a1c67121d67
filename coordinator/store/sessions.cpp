#include "coordinator/store/sessions.h"

#include <fmt/core.h>

#include "certs/trust.h"

namespace trimus::coordinator {
namespace {

struct PassTable {
  const char* name;
  const char* hash;
};

PassTable table_of(PassKind kind) {
  return kind == PassKind::link ? PassTable{"console_links", "code_hash"}
                                : PassTable{"console_sessions", "secret_hash"};
}

}  // namespace

Timestamp insert_pass(Transaction& db, PassKind kind, std::string_view secret, const Token& token,
                      Timestamp now, std::chrono::seconds lifetime) {
  const PassTable table = table_of(kind);
  db.execute(fmt::format("DELETE FROM {} WHERE expires_at <= $1", table.name), now);
  db.execute(fmt::format("DELETE FROM {0} WHERE token = $1 AND {1} NOT IN "
                         "(SELECT {1} FROM {0} WHERE token = $1 ORDER BY expires_at DESC LIMIT $2)",
                         table.name, table.hash),
             token.id, kMostPassesPerToken - 1);
  const Timestamp end = std::min<Timestamp>(now + lifetime, token.expires_at.value_or(Timestamp::max()));
  db.execute(
      fmt::format("INSERT INTO {} ({}, token, expires_at) VALUES ($1, $2, $3)", table.name, table.hash),
      certs::hash_secret(secret), token.id, end);
  return end;
}

std::optional<Pass> find_pass(Snapshot& db, PassKind kind, std::string_view secret, Timestamp now) {
  const PassTable table = table_of(kind);
  Rows rows = db.query(fmt::format("SELECT token, expires_at FROM {} WHERE {} = $1 AND expires_at > $2",
                                   table.name, table.hash),
                       certs::hash_secret(secret), now);
  if (rows.empty()) return std::nullopt;
  std::optional<Token> token = find_token(db, rows.front().take<TokenId>());
  if (!token || !token->is_valid(now)) return std::nullopt;
  return Pass{*std::move(token), rows.front().take<Timestamp>()};
}

bool delete_pass(Transaction& db, PassKind kind, std::string_view secret) {
  const PassTable table = table_of(kind);
  return db.change(fmt::format("DELETE FROM {} WHERE {} = $1", table.name, table.hash),
                   certs::hash_secret(secret)) == 1;
}

}  // namespace trimus::coordinator
