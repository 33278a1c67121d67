#include <nlohmann/json.hpp>

#include "coordinator/client/api.h"
#include "coordinator/client/commands.h"
#include "coordinator/client/table.h"
#include "coordinator/client/terminal.h"
#include "shared/text/units.h"

namespace trimus::cli {
namespace {

constexpr std::size_t kUsualLimit = 50;
constexpr std::size_t kShortId = 8;

struct AuditFlags : CommonFlags {
  std::optional<std::string> action;
  std::optional<std::string> actor;
  std::optional<std::string> target;
  std::optional<std::string> since;
  std::optional<std::string> until;
  std::optional<std::string> limit;
  bool all = false;
};

std::size_t limit_of(const AuditFlags& flags) {
  if (flags.all && flags.limit) throw InvalidInput("give --all or --limit, not both");
  if (!flags.limit) return flags.all ? Api::kAll : kUsualLimit;
  return static_cast<std::size_t>(
      blame("--limit", [&] { return parse_integer(*flags.limit, 1, 1'000'000'000); }));
}

// The role and id come first: whoever makes a token chooses its name.
std::string describe_actor(const Json& record) {
  std::string actor = text_at(record, "actor.role");
  if (const std::string id = text_at(record, "actor.id"); !id.empty()) actor += " " + id.substr(0, kShortId);
  if (const std::string name = text_at(record, "actor.name"); !name.empty()) actor += " (" + name + ")";
  return actor;
}

void audit(const AuditFlags& flags) {
  const std::size_t limit = limit_of(flags);
  http::Query query;
  if (flags.action) query["action"] = *flags.action;
  if (flags.actor) query["actor"] = *flags.actor;
  if (flags.target) query["target"] = *flags.target;
  if (flags.since) query["since"] = format_timestamp(parse_since(*flags.since));
  if (flags.until) query["until"] = format_timestamp(parse_since(*flags.until, "--until"));
  Api api = Api::open(flags.company);
  if (flags.company) query["company"] = api.company().str();

  Json records = api.list("/v1/audit", query, flags.all ? limit : limit + 1);
  const bool has_more = records.size() > limit;
  if (has_more) records.erase(limit);
  if (!flags.json) {
    for (Json& record : records) record["who"] = describe_actor(record);
  }
  print_list(records, flags.json,
             {{"TIME", "at"},
              {"WHO", "who"},
              {"COMPANY", "companies"},
              {"ACTION", "action"},
              {"TARGET", "target"},
              {"DETAIL", "detail"}},
             query.empty() ? "nothing has been changed" : "no change fits those filters");
  if (has_more) say("there are older records; add --all, or raise --limit");
}

}  // namespace

void add_audit_command(const Subcommand& root) {
  const Subcommand command =
      root.add("audit", "Show who changed what, newest first", "trimus audit --action secret --since 7d");
  AuditFlags& flags = command.runs(audit);
  command.option("--action", "ACTION", flags.action, "Such as token.revoke, or token for all of that kind");
  command.option("--actor", "WHO", flags.actor, "A token's or worker's name, its id, or the start of its id");
  command.option("--target", "WHAT", flags.target, "The name of what was changed, or the start of its id");
  command.option("--since", "WHEN", flags.since, "A duration, as in 7d, or an RFC 3339 time");
  command.option("--until", "WHEN", flags.until, "The same");
  command.option("--limit", "N", flags.limit, "At most this many (default: 50)");
  command.flag("--all", flags.all, "However many there are");
  command.option("--company", "NAME", flags.company, "Only this company's");
  flags.add_json(command);
}

}  // namespace trimus::cli
