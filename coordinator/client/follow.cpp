#include "coordinator/client/follow.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "coordinator/client/table.h"
#include "coordinator/client/terminal.h"
#include "shared/json/field.h"
#include "shared/model/ids.h"
#include "shared/model/outcome.h"
#include "shared/text/printable_lines.h"
#include "shared/text/strings.h"

namespace trimus::cli {
namespace {

using namespace std::chrono_literals;

State state_of(const Json& task) { return Field(task).at("state").parsed(parse_state); }

std::int64_t number_at(const Json& object, std::string_view key) {
  const std::optional<Field> field = Field(object).find(key);
  return field ? static_cast<std::int64_t>(field->count()) : 0;
}

// With these, an exit code tells how Trimus ended the process and nothing of the task.
bool is_fault_of_trimus(std::string_view why) {
  constexpr std::array kReasons{reason::kRefusedByHost,       reason::kWorkerError,
                                reason::kWorkerStopped,       reason::kWorkerRestarted,
                                reason::kWorkerLost,          reason::kSuperseded,
                                reason::kProviderAuth,        reason::kRateLimited,
                                reason::kProviderUnavailable, reason::kConversationUnavailable,
                                reason::kTurnLimit,           reason::kBudget,
                                reason::kQuotaExhausted};
  return std::find(kReasons.begin(), kReasons.end(), why) != kReasons.end();
}

}  // namespace

bool task_has_ended(const Json& task) { return has_ended(state_of(task)); }

const Json* find_run(const Json& task, std::int64_t attempt) {
  for (const Json& run : task.at("runs")) {
    if (run.at("attempt") == attempt) return &run;
  }
  return nullptr;
}

int exit_status(const Json& task) {
  const Outcome outcome = Outcome::read(Field(task));
  if (outcome.state == State::succeeded) return 0;
  if (outcome.state == State::timed_out) return kTimedOut;
  if (outcome.failure && is_fault_of_trimus(outcome.failure->reason)) return kCouldNotRun;
  return outcome.exit_code.value_or(0) != 0 ? *outcome.exit_code : kCouldNotRun;
}

std::optional<std::string> describe_failure(const Json& task) {
  const Outcome outcome = Outcome::read(Field(task));
  if (outcome.state == State::succeeded) return std::nullopt;
  std::string line(to_string(outcome.state));
  if (!outcome.failure) return line;
  if (outcome.failure->reason != line) line += " (" + outcome.failure->reason + ")";
  return line + ": " + outcome.failure->message;
}

std::vector<std::string> describe_question(const Json& task) {
  const std::string question = text_at(task, "result.question");
  if (question.empty()) return {};
  std::vector<std::string> lines = split(printable_lines(question), '\n');
  // Every line is marked, so that none can pass for Trimus's own words.
  for (std::string& line : lines) line.insert(0, "question: ");
  const std::string company = text_at(task, "company");
  lines.push_back(
      fmt::format("to answer: trimus reply {}{} --prompt ANSWER", text_at(task, "id").substr(0, 12),
                  company.empty() || company == CompanyId::initial().str() ? "" : " --company " + company));
  return lines;
}

std::optional<std::string> Progress::change(const Json& task) {
  const bool queued = state_of(task) == State::queued;
  // A new reason for waiting does not end a poll, so a queued task is asked about more often.
  poll_time_ = queued ? 5s : 30s;

  std::string line;
  if (const std::string why = text_at(task, "waiting_reason"); queued && !why.empty()) {
    const std::string id = text_at(task, "id").substr(0, 12);
    line = "waiting: " + why + (id.empty() ? "" : " (more: trimus explain " + id + ")");
  } else if (!task_has_ended(task) && text_at(task, "unreachable") == "yes") {
    line = "worker " + text_at(task, "worker") + " is unreachable; the task may still be running there";
  }
  if (std::exchange(last_said_, line) == line || line.empty()) return std::nullopt;
  return line;
}

Json read_log(LogRequest request, const LogEnds& ends) {
  Progress progress;
  bool announce_attempt = false;
  for (;;) {
    http::Query query{{"offset", std::to_string(request.offset)}};
    if (request.attempt) query["attempt"] = std::to_string(*request.attempt);
    if (request.follow) query["wait"] = std::to_string(progress.poll_time().count());
    const Json page = ends.fetch(query);
    const Json& task = page.at("task");
    // An offset means something only within one attempt, so "the latest" is settled by the first reply.
    const std::int64_t attempt =
        request.attempt.value_or(std::max<std::int64_t>(number_at(page, "attempt"), 1));
    const std::int64_t started = number_at(task, "attempts");

    if (announce_attempt && started >= attempt) {
      ends.on_progress("attempt " + std::to_string(attempt) + " of " + text_at(task, "max_attempts"));
      announce_attempt = false;
    }
    if (ends.on_task) ends.on_task(task);
    const std::vector<Field> chunks = Field(page).at("chunks").items();
    for (const Field& chunk : chunks) ends.on_chunk(LogChunk::read(chunk));
    request.attempt = attempt;
    request.offset = Field(page).at("next_offset").count();

    if (!Field(page).at("complete").boolean()) {
      if (!request.follow && chunks.empty()) return task;
      if (const auto line = progress.change(task); line && request.follow) ends.on_progress(*line);
    } else if (!request.later_attempts || (task_has_ended(task) && started <= attempt)) {
      return task;
    } else {
      request.attempt = attempt + 1;
      request.offset = 0;
      announce_attempt = true;
      progress = {};
    }
  }
}

LogPrinter::LogPrinter(bool raw)
    : raw_(raw),
      out_{.fd = STDOUT_FILENO, .is_terminal = ::isatty(STDOUT_FILENO) == 1},
      err_{.fd = STDERR_FILENO, .is_terminal = ::isatty(STDERR_FILENO) == 1} {}

LogPrinter::~LogPrinter() {
  try {
    finish();
  } catch (const std::exception&) {
    // Ignored: an earlier error is on its way out, or the terminal has gone.
  }
}

void LogPrinter::set_task(const Json& task) { is_agent_ = text_at(task, "program") == "agent"; }

bool LogPrinter::shows(Stream stream) const {
  return stream != (raw_ && is_agent_ ? Stream::out : Stream::event);
}

bool LogPrinter::put(const Output& output, std::string_view bytes) {
  if (!bytes.empty() && (&output == &err_ || (out_.is_terminal && err_.is_terminal))) {
    // A line's colour is often ended after its newline.
    const std::size_t tail = bytes.rfind('\n') + 1;
    const std::string_view rest = bytes.substr(tail);
    if (tail > 0) mid_line_ = false;
    if (!rest.empty() && rest != "\x1b[0m" && rest != "\x1b[m") mid_line_ = true;
  }
  return write_unless_closed(output.fd, bytes);
}

bool LogPrinter::write(const LogChunk& chunk) {
  has_events_ = has_events_ || chunk.stream == Stream::event;
  has_hidden_output_ = has_hidden_output_ || (chunk.stream == Stream::out && !shows(Stream::out));
  if (!shows(chunk.stream)) return true;
  if (chunk.stream != Stream::notice) {
    Output& output = chunk.stream == Stream::err ? err_ : out_;
    return output.is_terminal ? put(output, output.filter.feed(chunk.data)) : put(output, chunk.data);
  }
  partial_notice_ += chunk.data;
  for (std::size_t end = 0; (end = partial_notice_.find('\n')) != std::string::npos;) {
    remark(std::string_view(partial_notice_).substr(0, end));
    partial_notice_.erase(0, end + 1);
  }
  return true;
}

void LogPrinter::finish() {
  for (Output* output : {&out_, &err_}) put(*output, output->filter.finish());
  if (std::exchange(has_hidden_output_, false) && !has_events_)
    remark("--raw: there are no events here, and a peer sends none; without --raw, the output is printed");
}

void LogPrinter::end_line() {
  for (Output* output : {&out_, &err_}) put(*output, output->filter.restore());
  if (std::exchange(mid_line_, false)) write_unless_closed(STDERR_FILENO, "\n");
}

void LogPrinter::remark(std::string_view message) {
  end_line();
  say(message);
}

}  // namespace trimus::cli
