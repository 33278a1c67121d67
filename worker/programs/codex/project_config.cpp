#include <fmt/core.h>

#include <algorithm>

#include "shared/json/document.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "shared/text/utf8.h"
#include "worker/programs/base/project_files.h"
#include "worker/programs/codex/codex.h"

namespace trimus::worker {
namespace {

constexpr const char* kRulesDirectory = ".codex/rules";
constexpr std::size_t kMostRuleFiles = 64;
constexpr std::size_t kMaxRuleFileBytes = 256 * kKiB;

// A rule that allows a command also lets it out of codex's own sandbox. A file of rules is a Starlark
// program, so it becomes the body of a function, whose parameters hide the built-ins that could allow
// something.
std::string denials_only(std::string rules) {
  std::erase(rules, '\r');
  std::string program = "def of_repository(prefix_rule, network_rule):\n";
  for (const std::string& line : split(rules, '\n')) program.append("  ").append(line).push_back('\n');
  // An older codex has no such built-in to name.
  const char* network = rules.find("network_rule") != rules.npos ? "network_rule" : "None";
  return program + fmt::format(R"(
  pass
def command_denial(pattern, decision = "allow", *more, **named):
  if decision != "allow":
    prefix_rule(pattern, decision, *more, **named)
def network_denial(host, protocol, decision, *more, **named):
  if decision != "allow":
    {}(host, protocol, decision, *more, **named)
of_repository(command_denial, network_denial)
)",
                               network);
}

// It errs towards yes, since only codex could say.
bool may_deny(std::string_view rules) {
  return std::ranges::any_of(split(to_lower(rules), '\n'), [](const std::string& line) {
    return !trim(line).starts_with('#') &&
           (line.find("deny") != line.npos || line.find("forbid") != line.npos ||
            line.find("prompt") != line.npos);
  });
}

// codex reads a project's rules only if it trusts all of its configuration, so they become the user's rules.
// Returns whether there were any.
bool adopt_rules(const ProjectFiles& project, const CliTurn& turn, RunLog& log) {
  std::vector<fs::path> names;
  try {
    names = project.list(kRulesDirectory, ".rules", kMostRuleFiles + 1);
  } catch (const InvalidInput& error) {
    refuse_without_rules(kRulesDirectory, error.what());
  }
  if (names.size() > kMostRuleFiles)
    refuse_without_rules(kRulesDirectory, fmt::format("it has over {} files", kMostRuleFiles));
  for (const fs::path& name : names) {
    try {
      const std::string rules(without_bom(project.read(name, kMaxRuleFileBytes)));
      if (turn.broker) {
        turn.add_file("rules" / name.filename(), turn.vetted.bypass ? rules : denials_only(rules));
      } else if (may_deny(rules)) {
        throw InvalidInput(
            "with the host's login, codex can be given no rules; give a key with `trimus secret set "
            "OPENAI_API_KEY`");
      }
    } catch (const InvalidInput& error) {
      refuse_without_rules(name, error.what());
    }
  }
  if (names.empty() || !turn.broker) return false;
  log.notice(fmt::format("codex is held to the repository's {}, which it calls {}", kRulesDirectory,
                         (turn.state / "rules").native()));
  return true;
}

}  // namespace

void choose_codex_config(const CliTurn& turn, Launch& launch, RunLog& log) {
  std::vector<std::string>& command = launch.command;
  command.emplace_back("--ignore-user-config");
  if (turn.options.project_config && !turn.project_on_host.empty()) {
    // Even a trusted project cannot name a provider.
    command.push_back(fmt::format(R"(--config=projects={{{}={{trust_level="trusted"}}}})",
                                  toml_string(turn.project.native())));
    command.emplace_back("--dangerously-bypass-hook-trust");
    return;
  }
  command.emplace_back("--config=features.hooks=false");
  if (!turn.project_on_host.empty()) {
    const ProjectFiles project(turn.project_on_host);
    name_left_out(AgentCli::codex,
                  project.present({".codex/config.toml", ".codex/hooks.json", ".codex/agents"}), log);
    if (adopt_rules(project, turn, log)) return;
  }
  command.emplace_back("--ignore-rules");
}

}  // namespace trimus::worker
