#include "worker/programs/event_reader.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "shared/text/printable_lines.h"
#include "shared/text/utf8.h"

namespace trimus::worker {
namespace {

constexpr std::size_t kErrorBytesKept = 1000;

}  // namespace

void EventReader::take(Stream stream, std::string_view bytes, RunLog& log) {
  if (stream == Stream::out) {
    out_.feed(bytes, [&](std::string_view line, bool whole) { take_out(line, whole, log); });
  } else {
    err_.feed(bytes, [&](std::string_view line, bool /*whole*/) { take_err(line, log); });
  }
}

void EventReader::finish(RunLog& log) {
  out_.finish([&](std::string_view line, bool whole) { take_out(line, whole, log); });
  err_.finish([&](std::string_view line, bool /*whole*/) { take_err(line, log); });
  if (may_have_missed_text_) {
    log.omit({Omission::Part::result, Omission::kSizeLimit,
              "result.text may not be the agent's last message, since a later event was too long to read"});
  }
  if (report_.has_unlisted_denials) {
    log.omit({Omission::Part::result, Omission::kSizeLimit,
              "result.denied_tools lacks some of the tools that were denied; `trimus logs --raw` has them"});
  }
}

void EventReader::take_out(std::string_view line, bool whole, RunLog& log) {
  // The log redacts whole streams, and so also finds a secret that spans lines.
  const auto show = [&](std::string_view text) { log.output(Stream::out, printable_lines(text)); };
  if (!whole && has_begun_) {
    if (!std::exchange(has_overflowed_, true))
      log.notice("an event is too long to show; `trimus logs --raw` has it");
    may_have_missed_text_ = true;
    log.output(Stream::event, line);
    return;
  }
  if (whole && line.starts_with('{') && read_event(line, log)) return;
  // The output of `setup` need not end in a newline.
  const std::size_t start = has_begun_ || !whole ? line.npos : line.find(cli_.first_event);
  if (start == line.npos || start == 0) {
    show(line);
    return;
  }
  show(std::string(line.substr(0, start)) + "\n");
  if (!read_event(line.substr(start), log)) show(line.substr(start));
}

void EventReader::take_err(std::string_view line, RunLog& log) {
  log.output(Stream::err, printable_lines(line));
  const std::string text = printable_lines(log.redactor().redact(line));
  last_errors_ += whole_characters(text, kErrorBytesKept / 2);
  while (last_errors_.size() > kErrorBytesKept)
    last_errors_.erase(0, std::min(last_errors_.find('\n'), last_errors_.size() - 1) + 1);
}

// False if the line is not an event.
bool EventReader::read_event(std::string_view line, RunLog& log) {
  Json event;
  try {
    event = parse_json(line);
  } catch (const InvalidInput&) {
    return false;
  }
  if (text_at(Field(event), "type").empty()) return false;
  // `setup` may print JSON of its own. A CLI names its session from the start.
  if (!has_begun_ && !event.contains(cli_.session_key)) return false;
  log.output(Stream::event, line);
  std::optional<std::string> earlier_text = std::exchange(report_.text, std::nullopt);
  try {
    Transcript transcript(log);
    cli_.read_event(Field(event), transcript, report_);
  } catch (const InvalidInput&) {
    // Ignored: a newer CLI may shape an event differently, and Stream::event has it.
  }
  if (report_.text) {
    may_have_missed_text_ = false;
  } else {
    report_.text = std::move(earlier_text);
  }
  has_begun_ = report_.session.has_value();
  return true;
}

}  // namespace trimus::worker
