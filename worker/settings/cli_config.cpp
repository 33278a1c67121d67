#include "worker/settings/cli_config.h"

#include "shared/model/guardrails.h"
#include "shared/text/strings.h"

namespace trimus::worker {

CliConfig CliConfig::read(const Field& table) {
  table.allow_only({"command", "allowed_args", "allowed_env"});
  CliConfig config;
  if (const auto field = table.find("command"))
    config.command = field->blamed([&] { return parse_program(trim(field->c_string())); });
  if (const auto field = table.find("allowed_env")) config.allowed_env = field->words();
  if (const auto field = table.find("allowed_args")) {
    config.allowed_args = field->words();
    for (const std::string& pattern : config.allowed_args) {
      if (!pattern.starts_with('-') || pattern.find('=') != std::string::npos)
        field->fail(quote(pattern) +
                    R"( must name a flag without its value, as in "--betas" or "-c web_search")");
    }
  }
  return config;
}

const CliConfig& ClisConfig::of(AgentCli cli) const {
  static const CliConfig unset;
  const auto found = tables.find(cli);
  return found == tables.end() ? unset : found->second;
}

AgentPolicy ClisConfig::policy() const {
  AgentPolicy policy{.forbids_bypass = forbids_bypass};
  for (const AgentCli cli : agent_clis()) policy.clis[cli] = {of(cli).allowed_args, of(cli).allowed_env};
  return policy;
}

}  // namespace trimus::worker
