#include "coordinator/a2a/server/disclosure.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "coordinator/model/failure_reasons.h"
#include "coordinator/store/logs.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

// These tell only of what the caller sent, or of what its run asked for.
bool is_public_notice(std::string_view line) {
  constexpr std::array kPatterns{"denied *: it is not on the allowlist*",
                                 "denied *: that port is not allowed*",
                                 "no file matches the artifact *",
                                 "this patch holds every turn",
                                 "an earlier reply, task *, was cut off; *",
                                 "the run did not succeed, so its question is not asked",
                                 "the prompt is not sent, since this agent's method is GET",
                                 "the log is limited to *",
                                 "* bytes of std* are left out here"};
  return std::ranges::any_of(kPatterns, [&](const char* pattern) { return matches_glob(pattern, line); });
}

// Only a whole line is judged: the caller chooses the offset, and so could choose a line's first word.
void blank_private_lines(std::string& text, bool starts_line) {
  for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end + 1, starts_line = true) {
    end = std::min(text.find('\n', begin), text.size());
    const std::size_t length = end - begin;
    if (starts_line && end < text.size() && is_public_notice(std::string_view(text).substr(begin, length)))
      continue;
    text.replace(begin, length, length, ' ');
  }
}

bool ends_within_notice(const LogChunk& chunk) {
  return chunk.stream == Stream::notice && !chunk.data.ends_with('\n');
}

}  // namespace

Failure neutral_failure(const std::string& reason, std::optional<int> exit_code) {
  if (reason == reason::kExitCode && exit_code)
    return {reason, fmt::format("the command exited with code {}", *exit_code)};
  const auto known = failure_reasons().find(reason);
  return {reason, std::string(known == failure_reasons().end() ? kUnexplainedFailure : known->second)};
}

bool is_about_callers_input(std::string_view refusal) {
  constexpr std::array<std::string_view, 8> kFields{"message",   "skill",     "prompt",          "issue",
                                                    "workspace", "artifacts", "timeout_seconds", "via"};
  return std::ranges::count(kFields, refusal.substr(0, refusal.find_first_of(":.["))) > 0 ||
         refusal.starts_with("adapter_config, issue and the other fields") ||
         refusal.starts_with("the conversation has a later turn");
}

std::vector<LogChunk> read_log_as_caller(Snapshot& db, const Run& run, std::uint64_t offset) {
  std::vector<LogChunk> chunks = read_log(db, run, offset);
  bool starts_line = true;
  if (offset > 0 && !chunks.empty() && chunks.front().stream == Stream::notice)
    starts_line = std::ranges::none_of(read_log(db, run, offset - 1, 1), ends_within_notice);
  for (LogChunk& chunk : chunks) {
    if (chunk.stream == Stream::notice) blank_private_lines(chunk.data, starts_line);
    starts_line = !ends_within_notice(chunk);
  }
  return chunks;
}

}  // namespace trimus::coordinator
