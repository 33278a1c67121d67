#include "worker/programs/structured_answer.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "shared/json/outline.h"
#include "worker/workspace/results/outbox.h"

namespace trimus::worker {
namespace {

// The parser's own message would quote the answer, and could cut a secret past recognition.
std::string checked_answer(const std::optional<std::string>& answer) {
  constexpr const char* kNotJson =
      "the agent did not answer in JSON that fits the schema; result.text has what it said";
  if (!answer) throw BadResult(kNotJson);
  if (Outline::of_json(*answer).depth > Outbox::kMaxDataDepth)
    throw BadResult(fmt::format("the agent's answer is nested more than {} deep; flatten the schema",
                                Outbox::kMaxDataDepth));
  std::string data;
  try {
    const Json value = parse_json(*answer);
    if (!value.is_object()) throw BadResult(kNotJson);
    data = to_text(value);
  } catch (const InvalidInput&) {
    throw BadResult(kNotJson);
  }
  if (data.size() > Outbox::kMaxTextAndData) {
    throw BadResult(
        fmt::format("the agent's answer is over the limit of {}; have it write what is large to a file",
                    format_size(Outbox::kMaxTextAndData)));
  }
  return data;
}

}  // namespace

void take_structured_answer(const std::optional<std::string>& answer, bool is_required, Outcome& outcome) {
  if (!outcome.result || (!answer && !is_required)) return;
  RunResult& result = *outcome.result;
  try {
    result.data = checked_answer(answer);
    // The text only repeats it, and the two share one limit.
    if (result.text && to_text(Json(*result.text)).size() + result.data->size() > Outbox::kMaxTextAndData)
      result.text.reset();
  } catch (const BadResult& error) {
    if (!is_required) return;
    outcome.state = State::failed;
    outcome.failure = {reason::kBadResult, error.what()};
  }
}

}  // namespace trimus::worker
