#include "worker/programs/base/descriptor.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/os/files.h"
#include "worker/broker/loose_json.h"

namespace trimus::worker {

fs::path CliTurn::add_file(const fs::path& name, std::string_view content) const {
  if (name.has_parent_path() && fs::create_directory(state_on_host / name.parent_path()))
    fs::permissions(state_on_host / name.parent_path(), static_cast<fs::perms>(0755));
  replace_file(state_on_host / name, content);
  // The run's user may be another, and the directory is private.
  fs::permissions(state_on_host / name, fs::perms::others_read | fs::perms::group_read,
                  fs::perm_options::add);
  return state / name;
}

void CliSummary::deny(const std::string& tool) {
  constexpr std::size_t kMostListed = 20;
  constexpr std::size_t kLongestName = 200;
  if (std::ranges::count(denied_tools, tool) > 0) return;
  if (denied_tools.size() < kMostListed && tool.size() <= kLongestName) {
    denied_tools.push_back(tool);
  } else {
    has_unlisted_denials = true;
  }
}

bool is_uuid(std::string_view text) {
  constexpr std::string_view kShape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  return std::ranges::equal(text, kShape, [](unsigned char given, char wanted) {
    return wanted == '-' ? given == '-' : std::isxdigit(given) != 0;
  });
}

void allow_named_models(const AgentOptions& options, const Vetted& /*vetted*/,
                        const Environment& /*variables*/, BrokerRequest& broker) {
  broker.model = options.model;
  broker.models = {.patterns = options.allowed_models, .cli_chooses = !options.model};
  if (options.model) broker.models.patterns.push_back(*options.model);
}

void refuse_setting(std::string_view key, std::string_view why) {
  throw RunRefused({reason::kRefusedByHost, fmt::format("adapter_config.{}: {}", key, why)});
}

std::string text_at(const Field& object, const char* key) { return text_of(object.json(), key); }

std::uint64_t tokens_at(const Field& object, std::string_view key) {
  const auto field = object.find(key);
  return field ? static_cast<std::uint64_t>(field->integer(0, 5'000'000'000)) : 0;
}

const char* reason_for_status(int status) {
  if (status == 401 || status == 403) return reason::kProviderAuth;
  if (status == 429) return reason::kRateLimited;
  return status >= 500 ? reason::kProviderUnavailable : reason::kAgentError;
}

}  // namespace trimus::worker
