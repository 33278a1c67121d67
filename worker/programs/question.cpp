#include "worker/programs/question.h"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>

#include "shared/text/strings.h"

namespace trimus::worker {
namespace {

constexpr std::string_view kMark = "INPUT_REQUIRED";
constexpr std::string_view kEmphasis = "*_`";

std::string_view without_leading(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

// What follows the mark, if the text starts with it. Models like to dress it in Markdown.
std::optional<std::string_view> after_mark(std::string_view text) {
  text = without_leading(without_leading(text, " \t#"), kEmphasis);
  if (!text.starts_with(kMark)) return std::nullopt;
  text = without_leading(text.substr(kMark.size()), kEmphasis);
  if (!text.starts_with(':')) return std::nullopt;
  return trim(without_leading(text.substr(1), kEmphasis));
}

}  // namespace

std::string with_how_to_ask(const std::optional<std::string>& instructions) {
  return fmt::format(
      "{}Whoever sent this task can answer a question, but only once your turn has ended. If you cannot go "
      "on without an answer, end your final message with a line that starts with \"{}:\" followed by the "
      "question. The answer will be the next message. Otherwise, never write that line.",
      instructions ? *instructions + "\n\n" : "", kMark);
}

void separate_question(RunResult& result) {
  if (!result.text) return;
  const std::string_view text = *result.text;
  bool is_code = false;
  for (std::size_t start = 0; start < text.size();
       start = std::min(text.find('\n', start), text.size()) + 1) {
    if (without_leading(text.substr(start), " ").starts_with("```")) is_code = !is_code;
    const std::optional<std::string_view> question = is_code ? std::nullopt : after_mark(text.substr(start));
    if (!question || question->empty()) continue;
    result.question = *question;
    const std::string before(trim(text.substr(0, start)));
    result.text = before.empty() ? std::nullopt : std::optional(before);
    return;
  }
}

}  // namespace trimus::worker
