// Writing and reading the audit record.
#include "coordinator/http/audit.h"

#include <algorithm>
#include <array>

#include "coordinator/store/quotas.h"
#include "shared/log/log.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

Timestamp record(Transaction& db, const Actor& actor, const Change& change) {
  const Timestamp now = wall_now();
  insert_audit_record(db, actor, change, now);
  std::string line = fmt::format("audit: {} {} by {} {} from {}", change.action, change.target, actor.role,
                                 actor.id, actor.address);
  for (const CompanyId& company : change.companies) line += " [" + company.str() + "]";
  if (!change.detail.empty()) line += ": " + change.detail;
  db.after_commit([line = printable(line)] { log::info("{}", line); });
  return now;
}

// There are no more of these than of the things that they take away.
bool takes_away(std::string_view action) {
  constexpr std::array kVerbs{".remove",   ".revoke",    ".cancel",  ".delete",
                              ".withdraw", ".unpublish", ".sign_out"};
  return std::ranges::any_of(kVerbs, [&](const char* verb) { return action.ends_with(verb); });
}

}  // namespace

Timestamp audit(Transaction& db, const Call& call, const Change& change) {
  call.confirm_token(db);
  const Token& token = call.token();
  if (token.company && !takes_away(change.action)) require_room_for_audit(db, *token.company);
  return record(
      db, {std::string(to_string(token.role)), token.id.str(), token.name, call.request.remote_address()},
      change);
}

void audit(Transaction& db, const Call& call, const WorkerIdentity& actor, const Change& change) {
  record(db, {"worker", actor.id.str(), actor.name, call.request.remote_address()}, change);
}

void audit(Transaction& db, const Call& call, const Peer& actor, const Change& change) {
  record(db, {"peer", actor.id.str(), actor.name, call.request.remote_address()}, change);
}

}  // namespace trimus::coordinator
