// Totals of tokens and cost.
#include <fmt/core.h>

#include "coordinator/api/handlers.h"
#include "coordinator/api/views.h"
#include "coordinator/http/paging.h"
#include "shared/text/strings.h"

namespace trimus::coordinator::handlers {
namespace {

void read_grouping(const Field& field, UsageQuery& query) {
  const std::vector<std::string> known{"company", "agent", "model"};
  std::set<std::string> keys;
  for (const std::string& word : field.words()) {
    const std::string key = to_lower(word);
    if (std::ranges::count(known, key) == 0)
      field.fail("unknown key " + quote(word) + "; " + suggest(key, known));
    keys.insert(key);
  }
  query.by_company = keys.contains("company");
  query.by_agent = keys.contains("agent");
  query.by_model = keys.contains("model");
}

}  // namespace

http::Response get_usage(Call& call) {
  const Paging paging(call.query());
  UsageQuery query{.company = call.company_to_list(), .among_agents = call.token().agents};
  if (const auto since = call.query().find("since")) query.since = since->timestamp();
  if (const auto keys = call.query().find("by")) read_grouping(*keys, query);
  return paging.reply_sorted(
      call.services.store.read([&](Snapshot& db) { return total_usage(db, query); }),
      [](const UsageTotal& total) {
        return fmt::format("{} {} {}", total.company, total.agent, total.usage.model);
      },
      usage_view);
}

}  // namespace trimus::coordinator::handlers
