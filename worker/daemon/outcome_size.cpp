#include "worker/daemon/outcome_size.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "shared/text/utf8.h"
#include "worker/workspace/results/outbox.h"

namespace trimus::worker {
namespace {

constexpr std::size_t kMaxMessage = 4000;
constexpr std::size_t kMaxModelName = 200;
constexpr std::size_t kQuotes = 2;

// `limit` is for the text as JSON. `complaint` lacks only the whole size. Returns whether it was cut.
bool cut_to(std::string& text, std::size_t limit, std::string_view complaint, RunLog& log) {
  const std::size_t whole = text.size();
  text.resize(whole_characters(text, limit).size());
  while (to_text(Json(text)).size() > limit + kQuotes)
    text.resize(whole_characters(text, text.size() / 8 * 7).size());
  if (text.size() == whole) return false;
  const std::string message = fmt::format("{} {}", complaint, format_size(whole));
  log.notice(message);
  log.omit({Omission::Part::result, Omission::kSizeLimit, message});
  return true;
}

void shorten(std::string& text, std::size_t limit, const std::string& field, RunLog& log) {
  if (cut_to(text, limit, field + " holds only the start of an answer of", log))
    text += "\n[cut here; the log has the rest]";
}

void drop_data(Outcome& outcome, RunLog& log) {
  outcome.result->data.reset();
  const std::string why =
      fmt::format("with its secrets redacted, $TRIMUS_OUTBOX/data.json is over the limit of {}",
                  format_size(Outbox::kMaxTextAndData));
  log.omit({Omission::Part::result, Omission::kSizeLimit, "result.data is missing: " + why});
  if (outcome.state != State::succeeded) return log.notice(why);
  outcome.state = State::failed;
  outcome.failure = {reason::kBadResult, why};
  outcome.result->question.reset();
}

}  // namespace

void fit_to_journal(Outcome& outcome, RunLog& log) {
  if (outcome.failure)
    cut_to(outcome.failure->message, kMaxMessage, "failure.message holds only the start of a message of",
           log);
  if (!outcome.result) return;
  RunResult& result = *outcome.result;
  if (result.usage)
    cut_to(result.usage->model, kMaxModelName, "result.model holds only the start of a name of at least",
           log);
  if (result.data && result.data->size() > Outbox::kMaxTextAndData) drop_data(outcome, log);
  if (result.question) shorten(*result.question, Outbox::kMaxQuestion, "result.question", log);
  const std::size_t room = Outbox::kMaxTextAndData - (result.data ? result.data->size() : 0);
  if (result.text) shorten(*result.text, room, "result.text", log);
}

}  // namespace trimus::worker
