#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/client/terminal_filter.h"
#include "shared/http/url.h"
#include "shared/json/json.h"
#include "shared/model/log_chunk.h"

// Watching a task until it ends. Tasks are JSON, as the API gives them.
namespace trimus::cli {

inline constexpr int kTimedOut = 124;
inline constexpr int kCouldNotRun = 125;

bool task_has_ended(const Json& task);
// Null if the task has had no such attempt.
const Json* find_run(const Json& task, std::int64_t attempt);
// The exit status that stands for how a task ended. Only success gives 0.
int exit_status(const Json& task);
// One line on why an ended task did not succeed. Nothing if it did.
std::optional<std::string> describe_failure(const Json& task);
// If an ended task has a question, its lines, and one on how to answer.
std::vector<std::string> describe_question(const Json& task);

// Tells a waiting person what holds the task up, each thing once.
class Progress {
 public:
  // How long the next poll may be held. The first is short: a task that has not started by its end is really
  // waiting, and one that has needs no explanation.
  std::chrono::seconds poll_time() const { return poll_time_; }
  // Takes the task from each reply.
  std::optional<std::string> change(const Json& task);

 private:
  std::chrono::seconds poll_time_{1};
  std::string last_said_;
};

struct LogRequest {
  std::optional<std::int64_t> attempt;  // Unset, the latest.
  std::uint64_t offset = 0;
  bool follow = false;          // Wait for more until the log is complete.
  bool later_attempts = false;  // Go on to each later attempt, until the task ends.
};

// The two ends of read_log.
struct LogEnds {
  std::function<Json(const http::Query&)> fetch;  // One request for the log.
  std::function<void(const LogChunk&)> on_chunk;
  std::function<void(const std::string&)> on_progress;
  std::function<void(const Json&)> on_task;  // If set, it gets the task before each reply's chunks.
};

// Delivers each byte once, in order, and returns the task as it was last seen. The position moves only after
// a whole reply, so `fetch` may repeat a request as often as it needs to.
Json read_log(LogRequest request, const LogEnds& ends);

// Puts a log's streams on stdout and stderr, and Trimus's words on lines of their own. A pipe or file gets
// the bytes as they are, and a terminal gets them through a TerminalFilter.
class LogPrinter {
 public:
  // With `raw`, an agent's events take the place of its readable output.
  explicit LogPrinter(bool raw = false);
  LogPrinter(const LogPrinter&) = delete;
  LogPrinter& operator=(const LogPrinter&) = delete;
  ~LogPrinter();

  void set_task(const Json& task);
  bool shows(Stream stream) const;
  // False if the reader of the chunk's stream has gone.
  bool write(const LogChunk& chunk);
  void remark(std::string_view message);
  // Once the log has ended: writes what was held back, and leaves a terminal's colours as they were.
  void finish();
  // Makes way for Trimus's words, by ending the task's colours and a line that it left unfinished.
  void end_line();

 private:
  // Stdout or stderr.
  struct Output {
    int fd;
    bool is_terminal;
    TerminalFilter filter;
  };

  bool put(const Output& output, std::string_view bytes);

  bool raw_;
  bool is_agent_ = false;
  bool has_hidden_output_ = false;
  bool has_events_ = false;
  Output out_;
  Output err_;
  std::string partial_notice_;
  bool mid_line_ = false;  // Where stderr is shown.
};

}  // namespace trimus::cli
