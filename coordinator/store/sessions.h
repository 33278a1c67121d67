#pragma once

#include "coordinator/store/accounts.h"

// The console's sign-in links and sessions. Each belongs to a token and has no powers of its own, and only
// hashes of their secrets are kept.
namespace trimus::coordinator {

// Past this many links, or sessions, a token's oldest ends.
inline constexpr int kMostPassesPerToken = 100;

enum class PassKind { link, session };

struct Pass {
  Token token;
  Timestamp expires_at;
};

// It ends after `lifetime`, or with the token if that is sooner. Returns that time.
Timestamp insert_pass(Transaction& db, PassKind kind, std::string_view secret, const Token& token,
                      Timestamp now, std::chrono::seconds lifetime);
// Nothing once it has expired, or its token is no longer valid.
std::optional<Pass> find_pass(Snapshot& db, PassKind kind, std::string_view secret, Timestamp now);
// False if it was not there.
bool delete_pass(Transaction& db, PassKind kind, std::string_view secret);

}  // namespace trimus::coordinator
