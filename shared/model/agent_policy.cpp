#include "shared/model/agent_policy.h"

#include <fmt/core.h>

#include <algorithm>

#include "shared/json/json_of.h"
#include "shared/text/strings.h"

namespace trimus {
namespace {

std::optional<std::string> first_uncovered(const std::set<std::string>& names,
                                           const std::vector<std::string>& patterns) {
  for (const std::string& name : names) {
    const auto covers = [&](const std::string& pattern) { return matches_glob(pattern, name); };
    if (std::ranges::none_of(patterns, covers)) return name;
  }
  return std::nullopt;
}

std::set<std::string> read_demanded_names(const Field& list) {
  std::set<std::string> names;
  for (const Field& name : list.items()) names.insert(name.text());
  return names;
}

std::map<Adapter, CliDemands> read_demands(const Field& object) {
  std::map<Adapter, CliDemands> all;
  for (const auto& [adapter, field] : object.entries()) {
    CliDemands& demands = all[parse_adapter(adapter)];
    demands = {read_demanded_names(field.at("arguments")), read_demanded_names(field.at("variables"))};
    if (const auto refusal = field.find("refusal")) demands.refusal = refusal->text();
  }
  return all;
}

Json json_of_demands(const std::map<Adapter, CliDemands>& all) {
  Json json;
  for (const auto& [adapter, demands] : all) {
    json[std::string(to_string(adapter))] = {{"arguments", demands.arguments},
                                             {"variables", demands.variables},
                                             {"refusal", json_of(demands.refusal)}};
  }
  return json;
}

}  // namespace

std::optional<std::string> AgentPolicy::refusal_of(AgentCli cli, const CliDemands& demands) const {
  const auto allowed = clis.find(cli);
  if (allowed == clis.end()) return std::nullopt;
  if (demands.refusal) return demands.refusal;
  if (const auto flag = first_uncovered(demands.arguments, allowed->second.arguments)) {
    return fmt::format(
        "adapter_config.extra_args: {} is not allowed here; the host's owner can add it to {}.allowed_args "
        "in worker.toml",
        quote(*flag), to_string(cli));
  }
  if (const auto name = first_uncovered(demands.variables, allowed->second.variables)) {
    return fmt::format(
        "the variable or secret {0} is not allowed for {1} here; start its name with TASK_, or have the "
        "host's owner add it to {1}.allowed_env in worker.toml",
        *name, to_string(cli));
  }
  return std::nullopt;
}

AgentPolicy AgentPolicy::read(const Field& object) {
  AgentPolicy policy;
  for (const AgentCli cli : agent_clis()) {
    if (const auto table = object.section("clis").find(to_string(cli)))
      policy.clis[cli] = {table->at("allowed_args").words(), table->at("allowed_env").words()};
  }
  if (const auto flag = object.find("forbids_bypass")) policy.forbids_bypass = flag->boolean();
  return policy;
}

Json AgentPolicy::to_json() const {
  Json json = {{"clis", Json::object()}, {"forbids_bypass", forbids_bypass}};
  for (const auto& [cli, allowed] : clis) {
    json["clis"][std::string(to_string(cli))] = {{"allowed_args", allowed.arguments},
                                                 {"allowed_env", allowed.variables}};
  }
  return json;
}

std::optional<std::string> AgentNeeds::refusal_by(const AgentPolicy& host, Adapter adapter) const {
  const std::map<Adapter, CliDemands>& all = host.forbids_bypass ? guarded : unguarded;
  const auto demands = all.find(adapter);
  const std::optional<AgentCli> cli = cli_of(adapter);
  if (demands == all.end() || !cli) return std::nullopt;
  return host.refusal_of(*cli, demands->second);
}

AgentNeeds AgentNeeds::read(const Field& object) {
  return {read_demands(object.section("unguarded")), read_demands(object.section("guarded"))};
}

Json AgentNeeds::to_json() const {
  if (unguarded.empty() && guarded.empty()) return nullptr;
  return {{"unguarded", json_of_demands(unguarded)}, {"guarded", json_of_demands(guarded)}};
}

}  // namespace trimus
