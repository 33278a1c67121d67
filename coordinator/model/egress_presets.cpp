#include "coordinator/model/egress_presets.h"

#include <array>

#include "shared/base/invalid_input.h"
#include "shared/text/strings.h"

namespace trimus {
namespace {

struct Preset {
  std::string_view name;
  std::string_view hosts;
};

// No wildcards, and no general storage host: either would let a task send data to an account of its own.
constexpr std::array<Preset, 6> kPresets{{
    {"pypi", "pypi.org, files.pythonhosted.org"},
    {"npm", "registry.npmjs.org, registry.yarnpkg.com"},
    {"crates", "crates.io, index.crates.io, static.crates.io"},
    {"go", "proxy.golang.org, sum.golang.org"},
    {"debian", "deb.debian.org, security.debian.org"},
    {"github",
     "github.com, api.github.com, codeload.github.com, raw.githubusercontent.com, "
     "objects.githubusercontent.com, release-assets.githubusercontent.com"},
}};

}  // namespace

std::vector<std::string> preset_names() {
  std::vector<std::string> names;
  names.reserve(kPresets.size());
  for (const Preset& preset : kPresets) names.emplace_back(preset.name);
  return names;
}

std::vector<EgressRule> preset_rules(std::string_view name) {
  const std::string wanted = to_lower(trim(name));
  for (const Preset& preset : kPresets) {
    if (preset.name != wanted) continue;
    std::vector<EgressRule> rules;
    for (const std::string& host : split_list(preset.hosts)) rules.push_back(EgressRule::parse(host));
    return rules;
  }
  throw InvalidInput("unknown preset " + quote(name) + "; " + suggest(wanted, preset_names()));
}

}  // namespace trimus
