#include <nlohmann/json.hpp>
#include <set>

#include "coordinator/client/api.h"
#include "coordinator/client/commands.h"
#include "coordinator/client/rule_input.h"
#include "coordinator/client/table.h"
#include "coordinator/client/terminal.h"
#include "coordinator/model/egress_presets.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::cli {
namespace {

using Style = Column::Style;

struct RuleFlags : CommonFlags {
  std::vector<std::string> rules;
  std::vector<std::string> files;
  std::vector<std::string> presets;
  bool allow_private = false;
};

struct DenialFlags : CommonFlags {
  std::optional<std::string> task;
  std::optional<std::string> since;
};

struct CheckFlags : CommonFlags {
  std::string host;
};

// `hosts.txt` is a valid hostname too. Neither reading is safe to guess: one drops the rules in the file, and
// the other lets a file that happens to lie here choose them.
void refuse_file_name(const std::string& text) {
  std::error_code not_a_path;
  if (!fs::is_regular_file(text, not_a_path)) return;
  throw InvalidInput(quote(text) + " is a file. To read rules from it, write --file " + shell_word(text) +
                     "; if you mean a host of that name, put https:// in front");
}

// Canonical, each once, in the order given.
std::vector<std::string> named_rules(const RuleFlags& flags) {
  std::vector<std::string> rules;
  std::set<std::string> seen;
  const auto add = [&](const std::vector<EgressRule>& more) {
    for (const EgressRule& rule : more) {
      if (seen.insert(rule.str()).second) rules.push_back(rule.str());
    }
  };
  for (const std::string& text : flags.rules) {
    refuse_file_name(text);
    add({parse_rule_or_url(text)});
  }
  for (const std::string& file : flags.files) {
    add(parse_rule_file(file == "-" ? "standard input" : file, read_input(file)));
  }
  for (const std::string& list : flags.presets) {
    for (const std::string& preset : split(list, ',')) add(preset_rules(preset));
  }
  if (rules.empty()) throw InvalidInput("name a rule, such as example.com, or give --file or --preset");
  return rules;
}

void allow(const RuleFlags& flags) {
  const Json request{{"rules", named_rules(flags)}, {"private", flags.allow_private}};
  Api api = Api::open(flags.company);
  const Json rules = api.http().post(api.company_path("/egress/rules"), request).at("items");
  if (flags.json) return print_json(rules);
  std::vector<Row> rows;
  for (const Json& rule : rules) {
    rows.push_back({text_at(rule, "added") == "yes" ? "allowed" : "already allowed",
                    text_at(rule, "rule") + (text_at(rule, "private") == "yes" ? " (private)" : "")});
  }
  print(align(rows));
}

void remove_rules(const RuleFlags& flags) {
  const std::vector<std::string> rules = named_rules(flags);
  Api api = Api::open(flags.company);
  Json removed = Json::array();
  const std::string path = api.company_path("/egress/rules");
  for (const std::string& rule : rules) {
    Json stored = api.remove_if_present(path, path, {{"rule", rule}});
    if (stored.is_null()) continue;
    removed.push_back(std::move(stored));
    if (!flags.json) print(align({{"removed", rule}}));
  }
  if (flags.json) print_json(removed);
}

void list_rules(const CommonFlags& flags) {
  Api api = Api::open(flags.company);
  print_list(api.list(api.company_path("/egress/rules")), flags.json,
             {{"RULE", "rule"}, {"PRIVATE", "private"}, {"ADDED", "created_at", Style::time}},
             "no rules, so every name is denied. Add one with: trimus egress allow HOST");
}

void denials(const DenialFlags& flags) {
  http::Query query;
  if (flags.task) query["task"] = blame("--task", [&] { return parse_short_id(*flags.task); });
  if (flags.since) query["since"] = format_timestamp(parse_since(*flags.since));
  Api api = Api::open(flags.company);
  print_list(api.list(api.company_path("/egress/denials"), query), flags.json,
             {{"NAME", "name"},
              {"COUNT", "count"},
              {"REASONS", "reasons"},
              {"PORTS", "ports"},
              {"FIRST", "first_at", Style::time},
              {"LAST", "last_at", Style::time},
              {"TASKS", "tasks", Style::short_ids}},
             "no denials");
}

void check(const CheckFlags& flags) {
  const EgressRule target = parse_rule_or_url(flags.host);
  if (target.wildcard) throw InvalidInput("check takes one host, not a wildcard");
  Api api = Api::open(flags.company);
  const Json verdict = api.http().get(api.company_path("/egress/check"), {{"host", target.str()}});
  if (flags.json) return print_json(verdict);
  const std::string word = text_at(verdict, "allowed") == "yes" ? "allowed" : "denied";
  const std::string why = text_at(verdict, "explanation");
  print(align({{why.starts_with(word) ? why : word + ": " + why}}));
}

RuleFlags& takes_rules(const Subcommand& command, void (*action)(const RuleFlags&)) {
  RuleFlags& flags = command.runs(action);
  command.repeated("RULE", "", flags.rules, "HOST or *.HOST (ports 80 and 443), either with :PORT, or a URL");
  command.repeated("-f,--file", "FILE", flags.files, "Rules, one to a line, or - for stdin");
  command.repeated("--preset", "NAME", flags.presets, "One of " + join(preset_names(), ", "));
  flags.add_common(command);
  return flags;
}

}  // namespace

void add_egress_commands(const Subcommand& root) {
  const Subcommand egress = root.add_group("egress", "Choose which names sandboxed tasks can reach",
                                           "trimus egress allow example.com");

  Subcommand command = egress.add("allow", "Add rules. Running tasks get them at once",
                                  "trimus egress allow '*.example.com' db.example.com:5432 --preset pypi");
  command.flag("--private", takes_rules(command, allow).allow_private,
               "The names may resolve into a worker's egress.private_ranges");

  takes_rules(egress.add("remove", "Remove rules, and cut the connections that rest on them",
                         "trimus egress remove example.com"),
              remove_rules);

  command = egress.add("list", "List the rules", "trimus egress list --company research");
  command.runs(list_rules).add_common(command);

  command = egress.add("denials", "List what was denied, by name", "trimus egress denials --since 1h");
  DenialFlags& denial_flags = command.runs(denials);
  command.option("--task", "ID", denial_flags.task, "Only this task's");
  command.option("--since", "WHEN", denial_flags.since, "A duration, as in 1h, or an RFC 3339 time");
  denial_flags.add_common(command);

  command = egress.add("check", "Name the rule that decides on a host", "trimus egress check example.com:22");
  CheckFlags& check_flags = command.runs(check);
  command.required("HOST", "", check_flags.host, "HOST[:PORT], or a URL");
  check_flags.add_common(command);
}

}  // namespace trimus::cli
