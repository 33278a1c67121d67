// Reading the audit.
#include "coordinator/api/access/routes.h"
#include "coordinator/http/paging.h"
#include "coordinator/store/audit.h"
#include "shared/json/json_of.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

// The first word of each action.
const std::vector<std::string> kObjects{"agent",      "company", "console", "egress", "instance",
                                        "invitation", "peer",    "price",   "secret", "tag",
                                        "task",       "token",   "upload",  "worker"};

std::string parse_action(std::string_view text) {
  std::string action = to_lower(trim(text));
  const std::string object = action.substr(0, action.find('.'));
  if (std::ranges::count(kObjects, object) == 0)
    throw InvalidInput("no action starts with " + quote(object) + "; " + suggest(object, kObjects));
  return action;
}

AuditFilter read_audit_filter(const Field& query, const Paging& paging) {
  AuditFilter filter{.before_seq = paging.after_number(), .limit = paging.fetch_count()};
  if (const auto action = query.find("action")) filter.action = action->parsed(parse_action);
  if (const auto actor = query.find("actor")) filter.actor = trim(actor->text());
  if (const auto target = query.find("target")) filter.target = trim(target->text());
  if (const auto since = query.find("since")) filter.since = since->timestamp();
  if (const auto until = query.find("until")) filter.until = until->timestamp();
  return filter;
}

Json record_view(const AuditRecord& record) {
  return {{"at", format_timestamp(record.at)},
          {"actor",
           {{"role", record.actor.role},
            {"id", null_if_empty(record.actor.id)},
            {"name", null_if_empty(record.actor.name)},
            {"address", null_if_empty(record.actor.address)}}},
          {"action", record.change.action},
          {"target", record.change.target},
          {"companies", json_of(record.change.companies)},
          {"detail", record.change.detail}};
}

http::Response get_audit(Call& call) {
  const Paging paging(call.query());
  const AuditFilter filter = read_audit_filter(call.query(), paging);
  const std::optional<CompanyId> company = call.company_to_list();
  return paging.reply(
      call.services.store.read([&](Snapshot& db) { return list_audit_records(db, company, filter); }),
      [](const AuditRecord& record) { return std::to_string(record.seq); }, record_view);
}

}  // namespace

std::vector<Route> audit_routes() {
  const std::vector<std::string> keys{"company", "action", "actor",  "target",
                                      "since",   "until",  "cursor", "limit"};
  return {{"GET", "/v1/audit", Role::admin, get_audit, keys}};
}

}  // namespace trimus::coordinator
