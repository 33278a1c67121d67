#include <algorithm>

#include "shared/text/strings.h"
#include "worker/broker/loose_json.h"
#include "worker/broker/patterns.h"
#include "worker/broker/request_check.h"

namespace trimus::worker {
namespace {

// The largest that either provider's models take.
constexpr std::uint64_t kLongestOutput = 128'000;
constexpr std::uint64_t kLongestPrompt = 1'050'000;
// Text takes at most a token for each byte. A picture is compressed, and the provider adds text of its own.
constexpr std::uint64_t kTokensForAPicture = 40'000;
constexpr std::uint64_t kTokensAddedByProvider = 5'000;
// How often a provider goes round with a tool of its own before it returns.
constexpr std::uint64_t kPassesWithAServerTool = 10;

// The depth is bounded by parse_json. A tool's arguments that look like one of these only raise the bound.
void add_parts(const Json& value, Demand& demand) {
  if (!value.is_structured()) return;
  for (const Json& item : value) add_parts(item, demand);
  if (!value.is_object()) return;

  const std::string type = text_of(value, "type");
  if (type == "image" || value.contains("image_url")) demand.most_input += kTokensForAPicture;
  if (type == "document" || type == "input_file") demand.most_input += kLongestPrompt;
  if (type.starts_with("compact_")) demand.most_passes = std::max<std::uint64_t>(demand.most_passes, 2);
  if (type.starts_with("tool_search_tool_") && value.contains("name"))
    demand.most_passes = kPassesWithAServerTool;
  for (const char* key : {"cache_control", "prompt_cache_options", "prompt_cache_breakpoint"}) {
    const std::string lifetime = text_of(member(value, key), "ttl");
    if (lifetime == "1h") demand.caches_for_an_hour = true;
    if (!is_one_of(lifetime, {"", "5m", "30m", "1h"}))
      demand.surcharges.unpriced = "a cache lifetime of " + quote(lifetime);
  }
}

}  // namespace

Demand demand_of(const ProviderApi& api, const Json& request, std::size_t bytes) {
  const std::uint64_t limit = count_of(request, api.output_limit_key);
  Demand demand{.model = text_of(request, "model"),
                .most_input = bytes + kTokensAddedByProvider,
                .most_output = limit > 0 ? limit : kLongestOutput};
  add_parts(request, demand);
  demand.most_input = std::min(demand.most_input, kLongestPrompt);
  demand.surcharges.take_tier(text_of(request, api.tier_key));
  demand.surcharges.take_region(text_of(request, "inference_geo"));
  return demand;
}

}  // namespace trimus::worker
