#include "coordinator/store/sessions.h"

#include <fmt/core.h>

#include "certs/trust.h"

namespace trimus::coordinator {
namespace {

struct PassTable {
  const char* name;
  const char* hash;
};
constexpr PassTable kLinks{"console_links", "code_hash"};
constexpr PassTable kSessions{"console_sessions", "secret_hash"};

Timestamp insert(Transaction& db, const PassTable& table, std::string_view secret, const Token& token,
                 Timestamp now, std::chrono::seconds lifetime) {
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

std::optional<Pass> find(Snapshot& db, const PassTable& table, std::string_view secret, Timestamp now) {
  Rows rows = db.query(fmt::format("SELECT token, expires_at FROM {} WHERE {} = $1 AND expires_at > $2",
                                   table.name, table.hash),
                       certs::hash_secret(secret), now);
  if (rows.empty()) return std::nullopt;
  std::optional<Token> token = find_token(db, rows.front().take<TokenId>());
  if (!token || !token->is_valid(now)) return std::nullopt;
  return Pass{*std::move(token), rows.front().take<Timestamp>()};
}

bool erase(Transaction& db, const PassTable& table, std::string_view secret) {
  return db.change(fmt::format("DELETE FROM {} WHERE {} = $1", table.name, table.hash),
                   certs::hash_secret(secret)) == 1;
}

}  // namespace

Timestamp insert_link(Transaction& db, std::string_view code, const Token& token, Timestamp now,
                      std::chrono::seconds lifetime) {
  return insert(db, kLinks, code, token, now, lifetime);
}

Timestamp insert_session(Transaction& db, std::string_view secret, const Token& token, Timestamp now,
                         std::chrono::seconds lifetime) {
  return insert(db, kSessions, secret, token, now, lifetime);
}

std::optional<Pass> find_link(Snapshot& db, std::string_view code, Timestamp now) {
  return find(db, kLinks, code, now);
}

std::optional<Pass> find_session(Snapshot& db, std::string_view secret, Timestamp now) {
  return find(db, kSessions, secret, now);
}

bool delete_link(Transaction& db, std::string_view code) { return erase(db, kLinks, code); }
bool delete_session(Transaction& db, std::string_view secret) { return erase(db, kSessions, secret); }

void delete_all_passes(Transaction& db) {
  db.execute("DELETE FROM console_links");
  db.execute("DELETE FROM console_sessions");
}

}  // namespace trimus::coordinator
