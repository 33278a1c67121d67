#include <nlohmann/json.hpp>
#include <set>

#include "coordinator/client/commands.h"
#include "coordinator/client/rule_input.h"
#include "coordinator/client/table.h"
#include "coordinator/client/terminal.h"
#include "coordinator/model/egress_presets.h"
#include "shared/text/strings.h"

namespace trimus::cli {
namespace {

// `hosts.txt` is a valid hostname too. Neither reading is safe to guess: one drops the rules in the file, and
// the other lets a file that happens to lie here choose them.
void refuse_file_name(const std::string& text) {
  std::error_code not_a_path;
  if (!fs::is_regular_file(text, not_a_path)) return;
  throw InvalidInput(quote(text) + " is a file. To read rules from it, write --file " + shell_word(text) +
                     "; if you mean a host of that name, put https:// in front");
}

// Canonical, each once, in the order given.
std::vector<std::string> named_rules(const Context& context) {
  std::vector<std::string> rules;
  std::set<std::string> seen;
  const auto add = [&](const std::vector<EgressRule>& more) {
    for (const EgressRule& rule : more) {
      if (seen.insert(rule.str()).second) rules.push_back(rule.str());
    }
  };
  for (const std::string& text : context.all("RULE")) {
    refuse_file_name(text);
    add({parse_rule_or_url(text)});
  }
  for (const std::string& file : context.all("--file")) {
    add(parse_rule_file(file == "-" ? "standard input" : file, read_input(file)));
  }
  for (const std::string& list : context.all("--preset")) {
    for (const std::string& preset : split(list, ',')) add(preset_rules(preset));
  }
  if (rules.empty()) throw InvalidInput("name a rule, such as example.com, or give --file or --preset");
  return rules;
}

void allow(Context& context) {
  const Json request{{"rules", named_rules(context)}, {"private", context.has("--private")}};
  const Json rules = context.post("egress/rules", request).at("items");
  std::vector<Row> rows;
  for (const Json& rule : rules) {
    rows.push_back({text_at(rule, "added") == "yes" ? "allowed" : "already allowed",
                    text_at(rule, "rule") + (text_at(rule, "private") == "yes" ? " (private)" : "")});
  }
  context.print_text(rules, align(rows));
}

void remove_rules(Context& context) {
  Json removed = Json::array();
  for (const std::string& rule : named_rules(context)) {
    Json stored = context.remove_if_present("egress/rules", "", {{"rule", rule}});
    if (stored.is_null()) continue;
    removed.push_back(std::move(stored));
    if (!context.wants_json()) print(align({{"removed", rule}}));
  }
  if (context.wants_json()) print_json(removed);
}

void list_rules(Context& context) {
  context.print_table(context.list("egress/rules"), {"rule", "private", {"ADDED", "created_at"}},
                      "no rules, so every name is denied. Add one with: trimus egress allow HOST");
}

void denials(Context& context) {
  http::Query query;
  if (const auto task = context.parsed("--task", parse_short_id)) query["task"] = *task;
  if (const auto since = context.parsed("--since", parse_moment)) query["since"] = *since;
  if (context.wants_json()) return context.print_list("egress/denials", query);
  context.print_table(context.list("egress/denials", query),
                      {"name", "count", "reasons", "ports", "first_at", "last_at", "tasks"}, "no denials");
}

void check(Context& context) {
  const EgressRule target = parse_rule_or_url(context.text("HOST"));
  if (target.wildcard) throw InvalidInput("check takes one host, not a wildcard");
  const Json verdict = context.get("egress/check", {{"host", target.str()}});
  const std::string word = text_at(verdict, "allowed") == "yes" ? "allowed" : "denied";
  const std::string why = text_at(verdict, "explanation");
  context.print_row(verdict, {why.starts_with(word) ? why : word + ": " + why});
}

}  // namespace

Subcommand egress_command() {
  const Options rules{{"RULE...", "HOST or *.HOST (ports 80 and 443), either with :PORT, or a URL"},
                      {"-f,--file FILE...", "Rules, one to a line, or - for stdin"},
                      {"--preset NAME...", "One of " + join(preset_names(), ", ")},
                      kCompany,
                      kJson};
  const Subcommands members{
      command("allow", "Add rules. Running tasks get them at once",
              "trimus egress allow '*.example.com' db.example.com:5432 --preset pypi", allow,
              concat<Options>(
                  {rules, {{"--private", "The names may resolve into a worker's egress.private_ranges"}}})),
      command("remove", "Remove rules, and cut the connections that rest on them",
              "trimus egress remove example.com", remove_rules, rules),
      command("list", "List the rules", "trimus egress list --company research", list_rules,
              {kCompany, kJson}),
      command("denials", "List what was denied, by name", "trimus egress denials --since 1h", denials,
              {{"--task ID", "Only this task's"},
               {"--since WHEN", "A duration, as in 1h, or an RFC 3339 time"},
               kCompany,
               kJson}),
      command("check", "Name the rule that decides on a host", "trimus egress check example.com:22", check,
              {{"HOST", "HOST[:PORT], or a URL"}, kCompany, kJson})};
  return group("egress", "Choose which names sandboxed tasks can reach", "trimus egress allow example.com",
               members);
}

}  // namespace trimus::cli
