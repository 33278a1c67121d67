#include <csignal>
#include <limits>
#include <nlohmann/json.hpp>

#include "coordinator/client/api.h"
#include "coordinator/client/commands.h"
#include "coordinator/client/follow.h"
#include "coordinator/client/missing_parts.h"
#include "coordinator/client/table.h"
#include "coordinator/client/terminal.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::cli {
namespace {

using namespace std::chrono_literals;
using Style = Column::Style;

struct ListFlags : CommonFlags {
  std::optional<std::string> state;
  std::optional<std::string> tag;
  std::optional<std::string> limit;
};

struct OneTaskFlags : CommonFlags {
  std::string id;
};

struct LogFlags : OneTaskFlags {
  bool follow = false;
  bool raw = false;
  std::optional<std::string> offset;
  std::optional<std::string> attempt;
};

std::int64_t at_least(std::int64_t min, const char* flag, const std::string& text) {
  return blame(flag, [&] { return parse_integer(text, min, std::numeric_limits<std::int64_t>::max()); });
}

void list(const ListFlags& flags) {
  constexpr std::size_t kTableRows = 100;
  http::Query query;
  if (flags.state) query["state"] = *flags.state;
  if (flags.tag) query["tag"] = *flags.tag;
  // A program must get all that it asked for. A person is shown the newest, and told that there is more.
  const bool abridged = !flags.limit && !flags.json;
  std::size_t limit = abridged ? kTableRows + 1 : Api::kAll;
  if (flags.limit) limit = static_cast<std::size_t>(at_least(1, "--limit", *flags.limit));

  Api api = Api::open(flags.company);
  Json tasks = api.list(api.company_path("/tasks"), query, limit);
  const bool more = abridged && tasks.size() > kTableRows;
  if (more) tasks.erase(kTableRows);
  print_list(tasks, flags.json,
             {{"ID", "id", Style::short_ids},
              {"STATE", "state"},
              {"EXIT", "exit_code"},
              {"ADAPTER", "adapter"},
              {"WORKER", "worker"},
              {"CREATED", "created_at", Style::time},
              {"SUMMARY", "summary"}},
             query.empty() ? "no tasks yet. Try: trimus run -- uname -a" : "no task matches");
  if (more) say("these are the newest " + std::to_string(kTableRows) + "; --limit shows more");
}

void show(const OneTaskFlags& flags) {
  Api api = Api::open(flags.company);
  const Json task = api.http().get(api.task_path(flags.id));
  if (flags.json) return print_json(task);
  print(format_task(task, wall_now()));
  if (const auto lines = describe_question(task); !lines.empty()) print("\n" + join(lines, "\n") + "\n");
}

void logs(const LogFlags& flags) {
  if (flags.json && flags.follow) throw InvalidInput("--json prints one array, so it cannot --follow");
  LogRequest request{.follow = flags.follow, .later_attempts = flags.follow && !flags.attempt};
  if (flags.attempt) request.attempt = at_least(1, "--attempt", *flags.attempt);
  if (flags.offset) request.offset = static_cast<std::uint64_t>(at_least(0, "--offset", *flags.offset));

  Api api = Api::open(flags.company);
  std::string id = flags.id;
  std::optional<std::chrono::seconds> patience = 5s;
  const auto fetch = [&](const http::Query& query) {
    Json page = persist([&] { return api.poll(api.task_path(id, "/log"), query); }, patience);
    id = text_at(page, "task.id");  // A short id could become ambiguous.
    if (flags.follow) patience.reset();
    return page;
  };
  LogPrinter printer(flags.raw);
  Json chunks = Json::array();
  const auto on_chunk = [&](const LogChunk& chunk) {
    if (!flags.json && !printer.write(chunk)) throw ExitWith{128 + SIGPIPE};
    if (flags.json && printer.shows(chunk.stream)) chunks.push_back(chunk.to_json());
  };
  const Json task =
      read_log(request, {fetch, on_chunk, [&](const std::string& line) { printer.remark(line); },
                         [&](const Json& seen) { printer.set_task(seen); }});
  printer.finish();

  const std::int64_t started = task.at("attempts").get<std::int64_t>();
  if (request.attempt > started) {
    throw InvalidInput("there is no attempt " + *flags.attempt + ": the task has had " +
                       std::to_string(started));
  }
  if (flags.json) print_json(chunks);
  if (started == 0)
    return say("there is no log: the task is " + text_at(task, "state") + " and has not started");
  // A log's pages carry the result of an ended task's last attempt, and no other.
  const std::int64_t attempt = request.attempt.value_or(started);
  const MissingParts missing =
      task_has_ended(task) && attempt == started
          ? MissingParts(task)
          : MissingParts(persist([&] { return api.http().get(api.task_path(id)); }, 5s), attempt);
  if (missing.any_of({Omission::Part::log})) printer.end_line();
  missing.fail_if_in(Omission::Part::log);
}

void cancel(const OneTaskFlags& flags) {
  Api api = Api::open(flags.company);
  const Json task = api.http().post(api.task_path(flags.id, "/cancel"), Json::object());
  if (flags.json) return print_json(task);
  print(align({{text_at(task, "id"), task_has_ended(task) ? text_at(task, "state") : "being cancelled"}}));
}

void retry(const OneTaskFlags& flags) {
  Api api = Api::open(flags.company);
  const Json task = api.http().post(api.task_path(flags.id, "/retry"), Json::object());
  if (flags.json) return print_json(task);
  print(printable(text_at(task, "id")) + "\n");
}

template <class Flags>
Flags& takes_task(const Subcommand& command, void (*action)(const Flags&)) {
  Flags& flags = command.runs(action);
  command.required("ID", "", flags.id, "The task's id, or its start");
  flags.add_common(command);
  return flags;
}

}  // namespace

void add_task_commands(const Subcommand& root) {
  Subcommand command = root.add("list", "List tasks, newest first", "trimus list --state failed --limit 10");
  ListFlags& list_flags = command.runs(list);
  command.option("--state", "STATE", list_flags.state,
                 "queued, running, succeeded, failed, timed_out, cancelled or lost");
  command.option("--tag", "TAG", list_flags.tag, "Only tasks with this tag");
  command.option("--limit", "N", list_flags.limit, "At most this many (default 100, or all with --json)");
  list_flags.add_common(command);

  takes_task(root.add("show", "Show a task, its runs and what it was denied", "trimus show 3f9a --json"),
             show);

  command = root.add("logs", "Print a task's stdout and stderr", "trimus logs -f 3f9a");
  LogFlags& log_flags = takes_task(command, logs);
  command.flag("-f,--follow", log_flags.follow, "Go on until the task ends");
  command.flag("--raw", log_flags.raw, "Print an agent's events, not its readable output");
  command.option("--offset", "BYTES", log_flags.offset, "Start this far into the log");
  command.option("--attempt", "N", log_flags.attempt, "This attempt's log (default: the latest)");

  takes_task(root.add("cancel", "Cancel a task", "trimus cancel 3f9a"), cancel);
  takes_task(root.add("retry", "Queue an ended task again and print the new id", "trimus retry 3f9a"), retry);
}

}  // namespace trimus::cli
