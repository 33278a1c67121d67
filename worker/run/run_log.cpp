#include "worker/run/run_log.h"

#include <fmt/core.h>

#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::worker {
namespace {

constexpr std::size_t kMaxUnsavedBytes = 4 * kMiB;

}  // namespace

void RunLog::output(Stream stream, std::string_view bytes) {
  if (!cut_) append(stream, streams_.try_emplace(stream, redactor_).first->second.feed(bytes));
}

void RunLog::flush() {
  for (auto& [stream, redacting] : streams_) append(stream, redacting.finish());
}

void RunLog::omit(Omission omission) {
  omission.message = redactor_.redact(omission.message);
  if (omission.path) omission.path = redactor_.redact(*omission.path);
  omissions_.push_back(std::move(omission));
}

void RunLog::finish(Outcome& outcome) {
  flush();
  if (omissions_.empty()) return;
  if (!outcome.result) outcome.result.emplace();
  outcome.result->incomplete = std::move(omissions_);
}

void RunLog::append(Stream stream, std::string_view redacted) {
  if (cut_ || redacted.empty()) return;
  if (journal_.unsaved_bytes() >= kMaxUnsavedBytes) {
    cut("because the worker cannot write to its disk");
    return;
  }
  const std::string_view kept = redacted.substr(0, max_output_ - output_size_);
  journal_.append_log(stream, kept);
  output_size_ += kept.size();
  if (kept.size() < redacted.size())
    cut(fmt::format("at {} (max_log_size in worker.toml)", format_size(max_output_)));
}

void RunLog::notice(std::string_view line) {
  journal_.append_log(Stream::notice, printable(redactor_.redact(line)) + "\n");
}

void RunLog::cut(std::string_view why) {
  cut_ = true;
  notice(fmt::format("the log is cut here, {}; the run goes on, and its further output is dropped", why));
}

}  // namespace trimus::worker
