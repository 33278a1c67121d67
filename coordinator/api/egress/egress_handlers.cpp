// A company's allowlist, and its denials.
#include <fmt/core.h>

#include "coordinator/api/common/parameters.h"
#include "coordinator/api/common/steps.h"
#include "coordinator/api/common/views.h"
#include "coordinator/api/egress/remedy.h"
#include "coordinator/api/egress/routes.h"
#include "coordinator/http/audit.h"
#include "coordinator/http/paging.h"
#include "coordinator/model/egress_presets.h"
#include "coordinator/store/egress.h"
#include "shared/json/json_of.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

// The longest name, with a wildcard, a port and JSON's punctuation.
constexpr std::size_t kBytesForEachRule = 300;

std::vector<EgressRule> read_rules(const Field& body) {
  body.allow_only({"rules", "private"});
  const bool allow_private = read_flag(body, "private");
  std::vector<EgressRule> rules;
  for (const Field& item : body.at("rules").items()) {
    rules.push_back(item.parsed([&](std::string_view text) {
      EgressRule rule = EgressRule::parse(text, allow_private);
      rule.refuse_public_suffix();
      return rule;
    }));
  }
  if (rules.empty()) body.at("rules").fail("give at least one, such as \"example.com\"");
  return rules;
}

// Wakes the held heartbeats of the company's workers, which then carry the new rules.
void publish_rules(Transaction& db, const Call& call) {
  call.services.event_bus.publish(
      db, events::PolicyChanged{call.company(), advance_policy_version(db, call.company())});
}

RuleSet current_rules(const Call& call) {
  return RuleSet(
      call.services.store.read([&](Snapshot& db) { return load_policy(db, call.company()); }).rules);
}

Json preset_view(const std::string& name) { return {{"name", name}, {"rules", json_of(preset_rules(name))}}; }

Json rule_view(const StoredRule& stored) {
  return {{"rule", stored.rule.str()},
          {"private", stored.rule.allow_private},
          {"created_at", format_timestamp(stored.created_at)}};
}

Json cause_view(const DenialCause& cause) {
  return {{"reason", cause.reason},
          {"port", cause.port == 0 ? Json() : Json(cause.port)},
          {"count", cause.count},
          {"last_at", format_timestamp(cause.last_at)}};
}

Json denied_name_view(const DeniedName& group, const Remedy& remedy) {
  return {{"name", group.name},
          {"count", group.count},
          {"reasons", group.reasons},
          {"ports", group.ports},
          {"causes", json_array(group.causes, cause_view)},
          {"tasks", json_of(group.tasks)},
          {"task_count", group.task_count},
          {"first_at", format_timestamp(group.first_at)},
          {"last_at", format_timestamp(group.last_at)},
          {"allowed", remedy.allowed},
          {"suggested_rules", remedy.rules}};
}

std::string key_of_name(const DeniedName& group) {
  return format_timestamp(group.last_at) + " " + group.name;
}

std::pair<Timestamp, std::string> parse_name_key(const std::string& key) {
  const auto space = key.find(' ');
  const auto time = try_parse(parse_timestamp, key.substr(0, space));
  if (space == key.npos || !time) Paging::refuse_cursor();
  return {*time, key.substr(space + 1)};
}

http::Response get_rules(Call& call) {
  const Paging paging(call.query());
  return paging.reply_sorted(
      call.services.store.read([&](Snapshot& db) { return list_rules(db, call.company()); }),
      [](const StoredRule& stored) { return stored.rule.str(); }, rule_view);
}

http::Response get_egress_presets(Call& call) {
  return Paging(call.query()).reply_sorted(preset_names(), std::identity(), preset_view);
}

http::Response add_rules(Call& call) {
  const std::size_t limit = call.services.limits.rules;
  const std::string too_many =
      fmt::format("rules: a company can have {} (limits.rules); remove some, or use a wildcard", limit);
  const Field body = call.body_within(kMiB + limit * kBytesForEachRule, too_many);
  // Or all of them would be parsed, and as many as fit written, only to be refused.
  if (const auto asked = body.find("rules"); asked && asked->json().size() > limit)
    throw limit_reached(too_many);
  const std::vector<EgressRule> rules = read_rules(body);
  const Timestamp now = wall_now();
  Json items = Json::array();
  call.services.store.write([&](Transaction& db) {
    std::size_t count = count_rules(db, call.company());
    bool changed = false;
    for (const EgressRule& rule : rules) {
      const auto earlier = find_rule(db, call.company(), rule);
      if (!earlier && ++count > limit) throw limit_reached(too_many);
      const bool added = !earlier || earlier->rule != rule;
      if (added) {
        put_rule(db, call.company(), rule, now);
        audit(db, call, {"egress.allow", rule.str(), {call.company()}, rule.allow_private ? "private" : ""});
      }
      changed = changed || added;
      items.emplace_back(rule_view({rule, earlier ? earlier->created_at : now}))["added"] = added;
    }
    if (changed) publish_rules(db, call);
  });
  return http::json_response({{"items", std::move(items)}});
}

http::Response remove_rule(Call& call) {
  const EgressRule rule =
      call.query().at("rule").parsed([](std::string_view text) { return EgressRule::parse(text); });
  return http::json_response(rule_view(call.services.store.write([&](Transaction& db) {
    const auto stored = find_rule(db, call.company(), rule);
    if (!stored) throw not_found("no rule " + quote(rule.str()) + "; see `trimus egress list`");
    delete_rule(db, call.company(), rule);
    audit(db, call, {"egress.remove", rule.str(), {call.company()}});
    publish_rules(db, call);
    return *stored;
  })));
}

DenialFilter read_denial_filter(const Call& call) {
  const Field query = call.query();
  DenialFilter filter{.among_agents = call.token().agents};
  if (const auto task = query.find("task")) filter.task = find_by_prefix(call, "task", task->text()).id;
  if (const auto name = query.find("name")) filter.name = to_lower(trim(name->text()));
  if (const auto since = query.find("since")) filter.since = since->timestamp();
  return filter;
}

http::Response get_denial_events(Call& call) {
  const Paging paging(call.query());
  const DenialFilter filter = read_denial_filter(call);
  const std::vector<DenialEvent> events = call.services.store.read([&](Snapshot& db) {
    return list_denial_events(db, call.company(), filter, paging.after_number(), paging.fetch_count());
  });
  return paging.reply(
      events, [](const DenialEvent& event) { return std::to_string(event.seq); }, denial_view);
}

http::Response get_denied_names(Call& call) {
  const Paging paging(call.query());
  const DenialFilter filter = read_denial_filter(call);
  const auto after = paging.after() ? std::optional(parse_name_key(*paging.after())) : std::nullopt;
  const std::vector<DeniedName> names = call.services.store.read([&](Snapshot& db) {
    return list_denied_names(db, call.company(), filter, after, paging.fetch_count());
  });
  const RuleSet rules = current_rules(call);
  return paging.reply(names, key_of_name, [&](const DeniedName& group) {
    return denied_name_view(group, remedy_for(group, rules));
  });
}

http::Response get_denial_timeline(Call& call) {
  const Steps steps = read_steps(call.query(), wall_now());
  const DenialFilter filter = read_denial_filter(call);
  const std::vector<DenialCount> counts = call.services.store.read(
      [&](Snapshot& db) { return count_denials_by_step(db, call.company(), filter, steps); });
  return http::json_response(series_view(steps, [&](std::size_t step) {
    return Json{{"count", counts[step].denials}, {"tasks", counts[step].tasks}};
  }));
}

http::Response check_egress(Call& call) {
  const Field host = call.query().at("host");
  const EgressRule target = host.parsed([](std::string_view text) { return EgressRule::parse(text); });
  if (target.wildcard) host.fail("give one host, not a wildcard");
  const std::uint16_t port = target.port.value_or(443);
  const RuleSet rules = current_rules(call);

  const auto rule = rules.match(target.host, port);
  std::string explanation;
  if (rule) {
    explanation = fmt::format("the rule {} allows {} port {}", rule->str(), target.host.str(), port);
  } else {
    const bool is_known = !rules.ports_for(target.host).empty();
    explanation = Denial{target.host.str(), port,
                         is_known ? denial_reason::kPortNotAllowed : denial_reason::kNotAllowed}
                      .explain();
  }
  return http::json_response({{"host", target.host.str()},
                              {"port", port},
                              {"allowed", rule.has_value()},
                              {"rule", json_of(rule)},
                              {"private", rule && rule->allow_private},
                              {"explanation", explanation}});
}

}  // namespace

std::vector<Route> egress_routes() {
  const std::string egress = kCompanyPath + "/egress";
  return {
      {"GET", "/v1/egress/presets", Role::viewer, get_egress_presets, {"cursor", "limit"}},
      {"GET", egress + "/rules", Role::viewer, get_rules, {"cursor", "limit"}},
      {"POST", egress + "/rules", Role::admin, add_rules},
      {"DELETE", egress + "/rules", Role::admin, remove_rule, {"rule"}},
      {"GET", egress + "/events", Role::viewer, get_denial_events, {"task", "name", "cursor", "limit"}},
      {"GET", egress + "/denials", Role::viewer, get_denied_names, {"task", "since", "cursor", "limit"}},
      {"GET",
       egress + "/timeline",
       Role::viewer,
       get_denial_timeline,
       {"period", "step", "until", "name", "task"}},
      {"GET", egress + "/check", Role::viewer, check_egress, {"host"}},
  };
}

}  // namespace trimus::coordinator
