#include "shared/clis/needs.h"

#include <algorithm>

#include "shared/clis/vetting.h"
#include "shared/text/utf8.h"

namespace trimus {
namespace {

// The scheduler keeps these in memory and matches them at each claim. A worker still checks the rest.
constexpr std::size_t kMostRoutedNames = 100;
constexpr std::size_t kLongestRoutedName = 256;
constexpr std::size_t kLongestRefusal = 500;

std::vector<Adapter> possible_adapters(const TaskSpec& spec) {
  if (cli_of(spec.adapter)) return {spec.adapter};
  if (spec.adapter != Adapter::remote || !spec.config.command.empty() || spec.is_for_peer()) return {};
  std::vector<Adapter> adapters;
  for (const Adapter adapter : worker_adapters()) {
    if (cli_of(adapter)) adapters.push_back(adapter);
  }
  return adapters;
}

// The provider's key and the repository's credential stay with the worker.
std::set<std::string> variables_of_run(const TaskSpec& spec, const std::vector<Adapter>& adapters) {
  std::set<std::string> names = spec.secrets;
  for (const Adapter adapter : adapters) {
    for (const std::string& key : provider_of(cli_of(adapter).value()).secret_names) names.erase(key);
  }
  if (spec.workspace && spec.workspace->git) names.erase(spec.workspace->git->secret.value_or(""));
  for (const auto& entry : spec.config.env) names.insert(entry.first);
  return names;
}

void keep_few(std::set<std::string>& names) {
  std::erase_if(names, [](const std::string& name) { return name.size() > kLongestRoutedName; });
  while (names.size() > kMostRoutedNames) names.erase(std::prev(names.end()));
}

CliDemands demands_under(Adapter adapter, bool is_guarded, const TaskSpec& spec,
                         const std::set<std::string>& variables) {
  if (routed_rules(cli_of(adapter).value()) == nullptr) return {};
  try {
    // Without the real prompt, which may be large.
    const TaskSpec settings{.adapter = spec.adapter, .config = spec.config, .prompt = "?"};
    CliDemands demands = vet_task(settings.resolved_to(adapter), variables, is_guarded, routed_rules).demands;
    keep_few(demands.arguments);
    keep_few(demands.variables);
    return demands;
  } catch (const InvalidInput& error) {
    return {.refusal = shortened(error.what(), kLongestRefusal)};
  }
}

}  // namespace

AgentNeeds agent_needs_of(const TaskSpec& spec) {
  const std::vector<Adapter> adapters = possible_adapters(spec);
  const std::set<std::string> variables = variables_of_run(spec, adapters);
  const CliDemands none;
  AgentNeeds needs;
  bool can_run = false;
  for (const Adapter adapter : adapters) {
    CliDemands unguarded = demands_under(adapter, false, spec, variables);
    CliDemands guarded = demands_under(adapter, true, spec, variables);
    can_run = can_run || !unguarded.refusal;
    if (unguarded != none) needs.unguarded.emplace(adapter, std::move(unguarded));
    if (guarded != none) needs.guarded.emplace(adapter, std::move(guarded));
  }
  if (!can_run) return {};
  return needs;
}

}  // namespace trimus
