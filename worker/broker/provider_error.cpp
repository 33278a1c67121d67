#include <nlohmann/json.hpp>

#include "shared/text/strings.h"
#include "worker/broker/loose_json.h"
#include "worker/broker/patterns.h"
#include "worker/broker/reading.h"

namespace trimus::worker {
namespace {

// A gateway may pass on either provider's error under either API, so these are not kept apart by provider.
bool tells_of_exhausted_quota(const Json& error) {
  const auto is_quota_word = [](const std::string& word) {
    return is_one_of(word,
                     {// OpenAI's, which come with a 429.
                      "insufficient_quota", "credit_balance_exhausted", "*_spend_limit_exceeded",
                      "*_usage_limit_exceeded", "billing_hard_limit_reached", "usage_limit_reached",
                      // Anthropic's, and the LiteLLM gateway's.
                      "billing_error", "enforced_spend_limit_reached", "budget_exceeded"});
  };
  return is_quota_word(text_of(error, "code")) || is_quota_word(text_of(error, "type")) ||
         is_quota_word(text_of(member(error, "details"), "error_code")) ||
         // Anthropic gives these as a 400, with the type of any other bad request.
         is_one_of(text_of(error, "message"),
                   {"*Your credit balance is too low*", "*You have reached your *API usage limits*"});
}

}  // namespace

ProviderError ProviderError::in(const Json& holder) {
  const Json& error = member(holder, "error").is_object() ? holder.at("error") : holder;
  const std::string code = text_of(error, "code");
  return {code.empty() ? text_of(error, "type") : code, text_of(error, "message"),
          tells_of_exhausted_quota(error)};
}

ProviderError ProviderError::read(std::string_view body) {
  ProviderError error = in(parse_leniently(body));
  if (error.message.empty()) error.message = trim(body);
  return error;
}

}  // namespace trimus::worker
