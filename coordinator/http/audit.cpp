// Writing and reading the audit record.
#include "coordinator/http/audit.h"

#include "coordinator/api/handlers.h"
#include "coordinator/http/paging.h"
#include "coordinator/api/peer_handlers.h"
#include "shared/log/log.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

// The first word of each action.
const std::vector<std::string> kObjects{"agent",      "company", "console", "egress", "instance",
                                        "invitation", "peer",    "price",   "secret", "tag",
                                        "task",       "token",   "worker"};

void record(Transaction& db, const Actor& actor, const Change& change) {
  insert_audit_record(db, actor, change, wall_now());
  std::string line = fmt::format("audit: {} {} by {} {} from {}", change.action, change.target, actor.role,
                                 actor.id, actor.address);
  for (const CompanyId& company : change.companies) line += " [" + company.str() + "]";
  if (!change.detail.empty()) line += ": " + change.detail;
  db.after_commit([line = printable(line)] { log::info("{}", line); });
}

std::string parse_action(std::string_view text) {
  std::string action = to_lower(trim(text));
  const std::string object = action.substr(0, action.find('.'));
  if (std::ranges::count(kObjects, object) == 0)
    throw InvalidInput("no action starts with " + quote(object) + "; " + suggest(object, kObjects));
  return action;
}

AuditFilter read_filter(const Field& query, const Paging& paging) {
  AuditFilter filter{.before_seq = paging.after_number(), .limit = paging.fetch_count()};
  if (const auto action = query.find("action")) filter.action = action->parsed(parse_action);
  if (const auto actor = query.find("actor")) filter.actor = trim(actor->text());
  if (const auto target = query.find("target")) filter.target = trim(target->text());
  if (const auto since = query.find("since")) filter.since = since->timestamp();
  if (const auto until = query.find("until")) filter.until = until->timestamp();
  return filter;
}

Json record_view(const AuditRecord& record) {
  Json companies = Json::array();
  for (const CompanyId& company : record.change.companies) companies.push_back(company.str());
  return {{"at", format_timestamp(record.at)},
          {"actor",
           {{"role", record.actor.role},
            {"id", null_if_empty(record.actor.id)},
            {"name", null_if_empty(record.actor.name)},
            {"address", null_if_empty(record.actor.address)}}},
          {"action", record.change.action},
          {"target", record.change.target},
          {"companies", std::move(companies)},
          {"detail", record.change.detail}};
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

http::Response handlers::get_audit(Call& call) {
  const Paging paging(call.query());
  const AuditFilter filter = read_filter(call.query(), paging);
  const std::optional<CompanyId> company = call.company_to_list();
  return paging.reply(
      call.services.store.read([&](Snapshot& db) { return list_audit_records(db, company, filter); }),
      [](const AuditRecord& record) { return std::to_string(record.seq); }, record_view);
}

}  // namespace trimus::coordinator
