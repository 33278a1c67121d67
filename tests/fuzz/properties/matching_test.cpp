// Egress rules and placement, against plain restatements of docs/reference/topics/egress.md and
// docs/reference/topics/routing.md. Every word comes from a tiny vocabulary, so that near misses are common.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/model/placement.h"
#include "shared/net/egress_rule.h"
#include "shared/text/strings.h"
#include "tests/fuzz/properties/dice.h"

namespace trimus {
namespace {

using test::Dice;

Hostname any_name(Dice& dice) {
  std::vector<std::string> labels(1 + dice.below(3));
  for (std::string& label : labels) label = dice.pick({"a", "b", "ba"});
  return Hostname::from_labels(labels);
}

EgressRule any_rule(Dice& dice) {
  std::string text = dice.pick({"", "*."});
  text += any_name(dice).str();
  text += dice.pick({"", "", ":22", ":443"});
  return EgressRule::parse(text, dice.one_in(4));
}

bool covers(const EgressRule& rule, const Hostname& name, std::uint16_t port) {
  const std::vector<std::string> asked = split(name.str(), '.');
  const std::vector<std::string> allowed = split(rule.host.str(), '.');
  const bool right_depth = rule.wildcard ? asked.size() > allowed.size() : asked.size() == allowed.size();
  const bool right_port = rule.port ? port == *rule.port : port == 80 || port == 443;
  return right_depth && right_port && std::equal(allowed.rbegin(), allowed.rend(), asked.rbegin());
}

TEST(EgressRules, AllowExactlyWhatSomeRuleCovers) {
  int allowed = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    Dice dice(trial);
    std::vector<EgressRule> rules;
    std::generate_n(std::back_inserter(rules), dice.below(12), [&] { return any_rule(dice); });
    const RuleSet set(rules);
    const Hostname name = any_name(dice);

    for (const int number : {22, 80, 443, 8080}) {
      const auto port = static_cast<std::uint16_t>(number);
      std::vector<EgressRule> covering = rules;
      std::erase_if(covering, [&](const EgressRule& rule) { return !covers(rule, name, port); });
      const auto match = set.match(name, port);
      ASSERT_EQ(match.has_value(), !covering.empty()) << name.str() << ":" << port;
      ASSERT_EQ(set.ports_for(name).contains(port), match.has_value())
          << "the resolver and the gateway disagree";
      if (!match) continue;
      ++allowed;
      const auto rank = [](const EgressRule& rule) {
        return std::pair(rule.allow_private, rule.host.str().size());
      };
      ASSERT_GT(std::ranges::count(covering, *match), 0);
      ASSERT_EQ(rank(*match), rank(std::ranges::max(covering, {}, rank)));
    }
  }
  EXPECT_GT(allowed, 1000);
}

TagSet any_tags(Dice& dice, std::size_t most) {
  TagSet tags;
  for (std::size_t count = dice.below(most + 1); count > 0; --count) {
    const std::string name = dice.pick({"gpu", "gp", "zone"});
    tags.insert(name + dice.pick({"", "=a", "=ab"}));
  }
  return tags;
}

TagSet any_wishes(Dice& dice) {
  TagSet wishes;
  for (std::string tag : any_tags(dice, 2)) {
    if (dice.one_in(4)) tag = split(tag, '=')[0] + "=*";
    wishes.insert(parse_wanted_tag(dice.pick({"", "", " ", "!"}) + to_upper(tag)));
  }
  return wishes;
}

bool has(const TagSet& tags, const std::string& wish) {
  const std::vector<std::string> wanted = split(wish, '=');
  return std::ranges::any_of(tags, [&](const std::string& tag) {
    const std::vector<std::string> held = split(tag, '=');
    if (held[0] != wanted[0]) return false;
    return wanted.size() == 1 || (held.size() == 2 && (wanted[1] == "*" || wanted[1] == held[1]));
  });
}

struct Situation {
  explicit Situation(Dice& dice)
      : host{.tags = any_tags(dice, 3), .detected_tags = any_tags(dice, 1)},
        task{.tags = any_wishes(dice), .timeout = std::chrono::seconds(dice.from(1, 3))},
        granted(any_tags(dice, 2)) {
    if (dice.one_in(2)) protected_names.insert(dice.pick({"gpu", "zone"}));
    if (!dice.one_in(10)) host.adapters[Adapter::sandbox].limits_memory = !dice.one_in(4);
    if (dice.one_in(4)) host.reserved_for.insert(dice.pick({"gpu", "zone"}));
    if (dice.one_in(4)) host.timeout_ceiling = std::chrono::seconds(2);
    if (dice.one_in(2)) host.ceilings.memory = 200 * kMiB;
    host.gpus.resize(dice.below(3), {"GPU-0", "Stand-in"});
    if (dice.one_in(2))
      host.volumes["data"].companies.insert(CompanyId::parse(dice.pick({"default", "other"})));
    if (dice.one_in(4)) task.limits.memory = dice.pick({100 * kMiB, 200 * kMiB, 200 * kMiB + 1});
    if (dice.one_in(4)) task.gpus = dice.from(1, 2);
    if (dice.one_in(8)) task.volumes.insert("data");
  }

  bool is_claimed(const std::string& wish) const {
    return has(host.tags, wish) || has(host.detected_tags, wish);
  }

  bool meets_wishes() const {
    return std::ranges::all_of(task.tags, [&](const std::string& wish) {
      if (wish.starts_with('!')) return !is_claimed(wish.substr(1)) && !has(granted, wish.substr(1));
      return has(granted, wish) || (is_claimed(wish) && !protected_names.contains(split(wish, '=')[0]));
    });
  }

  bool is_within_the_hosts_terms() const {
    if (!host.adapters.contains(task.adapter) || task.gpus > std::ssize(host.gpus)) return false;
    if (task.timeout > host.timeout_ceiling.value_or(task.timeout)) return false;
    if (const auto memory = task.limits.memory) {
      if (!host.adapters.at(task.adapter).limits_memory || *memory > host.ceilings.memory.value_or(*memory))
        return false;
    }
    for (const std::string& volume : task.volumes) {
      if (!host.volumes.contains(volume) || !host.volumes.at(volume).companies.contains(company))
        return false;
    }
    const auto is_reserved_for = [&](const std::string& wish) {
      return host.reserved_for.contains(split(wish, '=')[0]);
    };
    return host.reserved_for.empty() || std::ranges::any_of(task.tags, is_reserved_for) ||
           (task.gpus > 0 && is_reserved_for("gpu"));
  }

  CompanyId company = CompanyId::initial();
  HostProfile host;
  Requirements task;
  TagSet granted;
  std::set<std::string> protected_names;
};

TEST(Placement, FollowsTheDocumentedRulesOnBothSides) {
  int placed = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    Dice dice(trial);
    const Situation is(dice);
    // Each reaches the scheduler as JSON.
    const Json profile = is.host.to_json();
    const Json needs = is.task.to_json();
    SCOPED_TRACE(to_text({profile, needs, is.granted, is.protected_names}));
    const HostProfile host = HostProfile::read(Field(profile));
    const Requirements task = Requirements::read(Field(needs));
    const TagGrants grants{is.granted, is.protected_names};

    const bool fit = fits(host, is.company, task, grants);
    ASSERT_EQ(fit, is.meets_wishes() && is.is_within_the_hosts_terms());
    ASSERT_EQ(obstacles(host, is.company, task, grants).empty(), fit) << "the explanation disagrees";
    const bool is_refused = host_refusal(is.host, is.company, is.task).has_value();
    ASSERT_FALSE(fit && is_refused) << "the worker refuses what it is offered";
    ASSERT_TRUE(is_refused || is.is_within_the_hosts_terms()) << "the host must have the last word";
    placed += fit ? 1 : 0;
  }
  EXPECT_GT(placed, 500);
}

}  // namespace
}  // namespace trimus
