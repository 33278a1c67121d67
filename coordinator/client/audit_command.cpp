#include <nlohmann/json.hpp>

#include "coordinator/client/commands.h"
#include "coordinator/client/table.h"
#include "coordinator/client/terminal.h"
#include "shared/text/units.h"

namespace trimus::cli {
namespace {

constexpr std::int64_t kUsualLimit = 50;
constexpr std::size_t kShortId = 8;

// The role and id come first: whoever makes a token chooses its name.
std::string describe_actor(const Json& record) {
  std::string actor = text_at(record, "actor.role");
  if (const std::string id = text_at(record, "actor.id"); !id.empty()) actor += " " + id.substr(0, kShortId);
  if (const std::string name = text_at(record, "actor.name"); !name.empty()) actor += " (" + name + ")";
  return actor;
}

void audit(Context& context) {
  context.refuse_both("--all", "--limit");
  const bool wants_all = context.has("--all");
  const auto limit = static_cast<std::size_t>(
      context.parsed("--limit", parse_integer, 1, 1'000'000'000).value_or(kUsualLimit));
  http::Query query = context.query_of({"--action", "--actor", "--target"});
  if (const auto since = context.parsed("--since", parse_moment)) query["since"] = *since;
  if (const auto until = context.parsed("--until", parse_moment)) query["until"] = *until;

  if (wants_all && context.wants_json()) return context.print_list("/v1/audit", query);
  Json records = context.list("/v1/audit", query, wants_all ? Api::kAll : limit + 1);
  const bool has_more = !wants_all && records.size() > limit;
  if (has_more) records.erase(limit);
  if (!context.wants_json()) {
    for (Json& record : records) record["who"] = describe_actor(record);
  }
  const bool is_filtered = !query.empty() || context.has("--company");
  context.print_table(records,
                      {{"TIME", "at"}, "who", {"COMPANY", "companies"}, "action", "target", "detail"},
                      is_filtered ? "no change fits those filters" : "nothing has been changed");
  if (has_more) say("there are older records; add --all, or raise --limit");
}

}  // namespace

Subcommand audit_command() {
  return command("audit", "Show who changed what, newest first", "trimus audit --action secret --since 7d",
                 audit,
                 {{"--action ACTION", "Such as token.revoke, or token for all of that kind"},
                  {"--actor WHO", "A token's or worker's name, its id, or the start of its id"},
                  {"--target WHAT", "The name of what was changed, or the start of its id"},
                  {"--since WHEN", "A duration, as in 7d, or an RFC 3339 time"},
                  {"--until WHEN", "The same"},
                  {"--limit N", "At most this many (default: 50)"},
                  {"--all", "However many there are"},
                  kOnlyCompany,
                  kJson});
}

}  // namespace trimus::cli
