#include "worker/programs/base/transcript.h"

#include <fmt/core.h>

#include <algorithm>

#include "shared/text/printable_lines.h"
#include "shared/text/strings.h"
#include "shared/text/utf8.h"

namespace trimus::worker {
namespace {

constexpr std::size_t kExcerptBytes = 2000;
constexpr std::size_t kExcerptLines = 20;
constexpr std::size_t kOneLineBytes = 200;

std::string_view without_final_newlines(std::string_view text) {
  return text.substr(0, text.find_last_not_of("\r\n") + 1);
}

}  // namespace

void LineBuffer::feed(std::string_view bytes, const Take& take) {
  while (!bytes.empty()) {
    const std::size_t length = std::min(bytes.find('\n'), bytes.size() - 1) + 1;
    line_.append(bytes.substr(0, length));
    bytes.remove_prefix(length);
    const bool ended = line_.back() == '\n';
    if (!ended && line_.size() <= longest_) return;
    take(line_, ended && !overflowed_);
    overflowed_ = !ended;
    std::string().swap(line_);
  }
}

void LineBuffer::finish(const Take& take) {
  if (!line_.empty() || overflowed_) feed("\n", take);
}

void Transcript::say(std::string_view text) {
  if (trim(text).empty()) return;
  log_.output(Stream::out, printable_lines(without_final_newlines(log_.redactor().redact(text))) + "\n");
}

void Transcript::tool_call(std::string_view tool, std::string_view detail) {
  log_.output(Stream::out, fmt::format("> {}: {}\n", one_line(tool), excerpt(detail, ">   ")));
}

void Transcript::tool_result(std::string_view text) {
  if (!trim(text).empty()) log_.output(Stream::out, "  " + excerpt(text, "  ") + "\n");
}

void Transcript::warn(std::string_view text) { log_.output(Stream::err, excerpt(text, "  ") + "\n"); }

std::string Transcript::one_line(std::string_view text) const {
  return printable(shortened(log_.redactor().redact(text), kOneLineBytes));
}

std::string Transcript::excerpt(std::string_view text, std::string_view indent) const {
  const std::string redacted = log_.redactor().redact(text);
  const std::string_view whole = without_final_newlines(redacted);
  std::vector<std::string> lines = split(printable_lines(whole_characters(whole, kExcerptBytes)), '\n');
  const bool shortened = whole.size() > kExcerptBytes || lines.size() > kExcerptLines;
  lines.resize(std::min(lines.size(), kExcerptLines));
  if (shortened)
    lines.push_back(fmt::format("[{} bytes in all; `trimus logs --raw` has them]", whole.size()));
  return join(lines, fmt::format("\n{}", indent));
}

}  // namespace trimus::worker
