#pragma once

#include "coordinator/store/accounts.h"

// The console's sign-in links and sessions. Each belongs to a token and has no powers of its own, and only
// hashes of their secrets are kept.
namespace trimus::coordinator {

// Past this many links, or sessions, a token's oldest ends.
inline constexpr int kMostPassesPerToken = 100;

// A link or a session.
struct Pass {
  Token token;
  Timestamp expires_at;
};

// Each ends after `lifetime`, or with the token if that is sooner, and gives that time.
Timestamp insert_link(Transaction& db, std::string_view code, const Token& token, Timestamp now,
                      std::chrono::seconds lifetime);
Timestamp insert_session(Transaction& db, std::string_view secret, const Token& token, Timestamp now,
                         std::chrono::seconds lifetime);

// Nothing once it has expired, or its token is no longer valid.
std::optional<Pass> find_link(Snapshot& db, std::string_view code, Timestamp now);
std::optional<Pass> find_session(Snapshot& db, std::string_view secret, Timestamp now);

// False if it was not there.
bool delete_link(Transaction& db, std::string_view code);
bool delete_session(Transaction& db, std::string_view secret);

// For a restore, which would otherwise bring back links that were used and sessions that were ended.
void delete_all_passes(Transaction& db);

}  // namespace trimus::coordinator
