// Writing and reading the audit record.
#include "coordinator/http/audit.h"

#include "shared/log/log.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

void record(Transaction& db, const Actor& actor, const Change& change) {
  insert_audit_record(db, actor, change, wall_now());
  std::string line = fmt::format("audit: {} {} by {} {} from {}", change.action, change.target, actor.role,
                                 actor.id, actor.address);
  for (const CompanyId& company : change.companies) line += " [" + company.str() + "]";
  if (!change.detail.empty()) line += ": " + change.detail;
  db.after_commit([line = printable(line)] { log::info("{}", line); });
}

}  // namespace

void audit(Transaction& db, const Call& call, const Change& change) {
  call.confirm_token(db);
  const Token& token = call.token();
  record(db, {std::string(to_string(token.role)), token.id.str(), token.name, call.request.remote_address()},
         change);
}

void audit(Transaction& db, const Call& call, const WorkerIdentity& actor, const Change& change) {
  record(db, {"worker", actor.id.str(), actor.name, call.request.remote_address()}, change);
}

void audit(Transaction& db, const Call& call, const Peer& actor, const Change& change) {
  record(db, {"peer", actor.id.str(), actor.name, call.request.remote_address()}, change);
}

}  // namespace trimus::coordinator
