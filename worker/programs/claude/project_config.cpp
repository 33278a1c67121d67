#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/programs/claude/claude.h"

namespace trimus::worker {
namespace {

constexpr const char* kSettingsFiles[] = {".claude/settings.json", ".claude/settings.local.json"};
constexpr std::size_t kMaxSettingsBytes = 256 * kKiB;
constexpr std::size_t kMostNestedNotes = 5;

void add_deny_rules(const std::string& settings, std::vector<std::string>& rules) {
  if (trim(settings).empty()) return;
  // As lenient as claude, which takes a repeated key. The parser skips a byte order mark.
  const Json document = parse_leniently(settings, /*has_comments=*/true);
  if (!document.is_object()) throw InvalidInput("it is not a JSON object");
  const auto denied = Field(document).section("permissions").find("deny");
  if (!denied) return;
  for (const Field& item : denied->items()) {
    if (!item.json().is_string()) continue;
    std::string rule = item.text();
    if (!rule.empty() && rule.find('\0') == rule.npos) rules.push_back(std::move(rule));
  }
}

}  // namespace

std::vector<std::string> read_deny_rules(const ProjectFiles& project) {
  std::vector<std::string> rules;
  for (const char* name : kSettingsFiles) {
    try {
      if (project.has(name)) add_deny_rules(project.read(name, kMaxSettingsBytes), rules);
    } catch (const InvalidInput& error) {
      refuse_without_rules(name, error.what());
    }
  }
  return rules;
}

std::vector<std::string> claude_config_in(const ProjectFiles& project) {
  std::vector<std::string> names =
      project.present({".claude/skills", ".claude/agents", ".claude/commands", ".claude/rules", ".mcp.json"});
  for (const char* name : kSettingsFiles) {
    if (project.has(name)) names.push_back(std::string(name) + " (but for its deny rules)");
  }
  std::ranges::move(project.find_nested("CLAUDE.md", kMostNestedNotes), std::back_inserter(names));
  return names;
}

bool calls_project_command(const ProjectFiles& project, std::string_view prompt) {
  constexpr std::size_t kLongestName = 200;
  if (!prompt.starts_with('/')) return false;
  std::string name(prompt.substr(1, std::min(prompt.find_first_of(" \t\r\n"), kLongestName) - 1));
  if (name.empty() || name.find('/') != name.npos) return false;
  std::ranges::replace(name, ':', '/');
  return project.has(".claude/commands/" + name + ".md") ||
         project.has(".claude/skills/" + name + "/SKILL.md");
}

}  // namespace trimus::worker
