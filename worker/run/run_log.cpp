#include "worker/run/run_log.h"

#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::worker {
namespace {

constexpr std::size_t kMaxUnsavedBytes = 4 * kMiB;
// Four of these fit in the outcome's record, beside the longest text, data and question.
constexpr std::size_t kOmissionBytesPerPart = 6 * kKiB;

}  // namespace

RunLog::RunLog(RunJournal& journal, std::uint64_t max_output, Redactor redactor)
    : journal_(journal),
      redactor_(std::move(redactor)),
      limiter_(max_output,
               [&journal](Stream stream, std::string_view bytes) { journal.append_log(stream, bytes); }),
      omissions_(kOmissionBytesPerPart) {}

void RunLog::output(Stream stream, std::string_view bytes) {
  if (journal_.unsaved_bytes() >= kMaxUnsavedBytes)
    limiter_.end_start(Omission::kDiskFull, "the worker cannot write to its disk");
  limiter_.add(stream, streams_.try_emplace(stream, redactor_).first->second.feed(bytes));
}

void RunLog::notice(std::string_view line) {
  limiter_.add(Stream::notice, printable(redactor_.redact(line)) + "\n");
}

void RunLog::flush() {
  for (auto& [stream, redacting] : streams_) limiter_.add(stream, redacting.finish());
  for (Omission& gap : limiter_.finish()) omissions_.add(std::move(gap));
}

void RunLog::omit(Omission omission) {
  omission.message = redactor_.redact(omission.message);
  if (omission.path) omission.path = redactor_.redact(*omission.path);
  omissions_.add(std::move(omission));
}

void RunLog::finish(Outcome& outcome) {
  if (outcome.result) {
    for (Omission& omission : std::exchange(outcome.result->incomplete, {})) omit(std::move(omission));
  }
  flush();
  for (Omission& omission : omissions_.entries()) add_omission(outcome.result, std::move(omission));
}

}  // namespace trimus::worker
