#include <utility>

#include "shared/text/strings.h"
#include "worker/programs/claude/claude.h"

namespace trimus::worker {
namespace {

// claude counts only its main conversation's turns. The broker also sees those of subagents and tools.
constexpr std::uint64_t kRequestsForEachTurn = 10;

// claude gives small jobs to this family whatever its main model, such as to sum up a page that it fetched.
constexpr const char* kSideModels = "claude-*haiku*";

// With these, claude's aliases can be made to stand for a gateway's names.
constexpr const char* kModelVariables[] = {"ANTHROPIC_DEFAULT_HAIKU_MODEL", "ANTHROPIC_DEFAULT_SONNET_MODEL",
                                           "ANTHROPIC_DEFAULT_OPUS_MODEL",  "ANTHROPIC_DEFAULT_FABLE_MODEL",
                                           "ANTHROPIC_SMALL_FAST_MODEL",    "CLAUDE_CODE_SUBAGENT_MODEL"};

// A suffix such as [1m] chooses the context window, and is not sent as part of the name.
std::string without_window(std::string_view name) { return std::string(name.substr(0, name.find('['))); }

// Returns whether `name` is a model's own, and no alias.
bool allow_model(const std::string& name, ModelRules& rules) {
  const std::string word = to_lower(without_window(name));
  if (word == "haiku" || word == "sonnet" || word == "opus" || word == "fable") {
    rules.aliases.push_back("claude-" + word + "-*");
  } else if (word == "opusplan") {
    rules.aliases.insert(rules.aliases.end(), {"claude-opus-*", "claude-sonnet-*"});
  } else if (word == "default" || word == "best") {
    rules.cli_chooses = true;
  } else {
    rules.patterns.push_back(without_window(name));
    return true;
  }
  return false;
}

}  // namespace

void set_claude_limits(const AgentOptions& options, const Vetted& vetted, const Environment& variables,
                       BrokerRequest& broker) {
  broker.requests_for_each_turn = kRequestsForEachTurn;
  const std::optional<std::string> main =
      options.model ? options.model : variable(variables, "ANTHROPIC_MODEL");
  ModelRules& rules = broker.models;
  rules = {.side_models = {kSideModels}, .cli_chooses = !main};
  if (main && to_lower(without_window(*main)) == "haiku")
    rules.patterns = std::exchange(rules.side_models, {});
  if (main && allow_model(*main, rules)) broker.model = without_window(*main);
  for (const std::string& name : options.allowed_models) allow_model(name, rules);
  for (const char* name : kModelVariables) {
    if (const auto model = variable(variables, name)) allow_model(*model, rules);
  }
  constexpr std::string_view kFallback = "--fallback-model=";
  for (const std::string& argument : vetted.arguments) {
    if (!argument.starts_with(kFallback)) continue;
    rules.cli_falls_back = true;
    for (const std::string& name : split_list(argument.substr(kFallback.size()))) allow_model(name, rules);
  }
}

}  // namespace trimus::worker
