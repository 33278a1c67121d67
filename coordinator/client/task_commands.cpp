#include <csignal>
#include <limits>
#include <nlohmann/json.hpp>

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

constexpr std::int64_t kNoBound = std::numeric_limits<std::int64_t>::max();

void list(Context& context) {
  constexpr std::size_t kTableRows = 100;
  const http::Query query = context.query_of({"--state", "--tag"});
  const auto asked = context.parsed("--limit", parse_integer, 1, kNoBound);
  // A program must get all that it asked for. A person is shown the newest, and told that there is more.
  const bool abridged = !asked && !context.wants_json();
  const std::size_t limit = abridged ? kTableRows + 1 : static_cast<std::size_t>(asked.value_or(kNoBound));

  if (context.wants_json()) return context.print_list("tasks", query, limit);
  Json tasks = context.list("tasks", query, limit);
  const bool more = abridged && tasks.size() > kTableRows;
  if (more) tasks.erase(kTableRows);
  context.print_table(tasks,
                      {"id", "state", {"EXIT", "exit_code"}, "adapter", "worker", "created_at", "summary"},
                      query.empty() ? "no tasks yet. Try: trimus run -- uname -a" : "no task matches");
  if (more) say("these are the newest " + std::to_string(kTableRows) + "; --limit shows more");
}

void show(Context& context) {
  const Json task = context.get(context.task_path());
  if (context.wants_json()) return print_json(task);
  print(format_task(task, wall_now()));
  if (const auto lines = describe_question(task); !lines.empty()) print("\n" + join(lines, "\n") + "\n");
}

void logs(Context& context) {
  const bool json = context.wants_json();
  const bool follows = context.has("--follow");
  if (json && follows) throw InvalidInput("--json prints one array, so it cannot --follow");
  const LogRequest request{.attempt = context.parsed("--attempt", parse_integer, 1, kNoBound),
                           .offset = static_cast<std::uint64_t>(
                               context.parsed("--offset", parse_integer, 0, kNoBound).value_or(0)),
                           .follow = follows,
                           .later_attempts = follows && !context.has("--attempt")};

  Api& api = context.api();
  std::string id = context.text("ID");
  std::optional<std::chrono::seconds> patience = 5s;
  const auto fetch = [&](const http::Query& query) {
    Json page = persist([&] { return api.poll(api.task_path(id, "/log"), query); }, patience);
    id = text_at(page, "task.id");  // A short id could become ambiguous.
    if (follows) patience.reset();
    return page;
  };
  LogPrinter printer(context.has("--raw"));
  JsonArrayPrinter chunks;
  const auto on_chunk = [&](const LogChunk& chunk) {
    if (!json && !printer.write(chunk)) throw ExitWith{128 + SIGPIPE};
    if (json && printer.shows(chunk.stream)) chunks.add(chunk.to_json());
  };
  const Json task =
      read_log(request, {fetch, on_chunk, [&](const std::string& line) { printer.remark(line); },
                         [&](const Json& seen) { printer.set_task(seen); }});
  printer.finish();

  const std::int64_t started = task.at("attempts").get<std::int64_t>();
  if (request.attempt > started) {
    throw InvalidInput("there is no attempt " + context.text("--attempt") + ": the task has had " +
                       std::to_string(started));
  }
  if (json) chunks.finish();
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

void cancel(Context& context) {
  const Json task = context.post(context.task_path("/cancel"));
  context.print_row(task,
                    {text_at(task, "id"), task_has_ended(task) ? text_at(task, "state") : "being cancelled"});
}

void retry(Context& context) {
  const Json task = context.post(context.task_path("/retry"));
  context.print_row(task, {text_at(task, "id")});
}

std::string next_step(const Json& explanation) {
  const std::string id = text_at(explanation, "id").substr(0, 12);
  const std::string state = text_at(explanation, "state");
  if (state == "queued") return "";
  if (state == "running") return "trimus logs -f " + id;
  if (state == "succeeded") return "trimus logs " + id;
  return (text_at(explanation, "attempts") == "0" ? "" : "trimus logs " + id + ", or ") + "trimus retry " +
         id;
}

std::vector<Row> explanation_facts(const Json& explanation) {
  Facts facts{{{"task", text_at(explanation, "id")},
               {"state", text_at(explanation, "state")},
               {"why", text_at(explanation, "summary")}}};
  facts.add("queued", relative_time_at(explanation, "queued_at"));
  facts.add("gives up", relative_time_at(explanation, "queue_deadline"));
  if (const std::string ahead = text_at(explanation, "ahead"); !ahead.empty() && ahead != "0")
    facts.add("behind", ahead + " of the company's tasks with the same needs");
  facts.add("next", next_step(explanation));
  return facts.rows;
}

std::vector<Row> verdicts(const Json& workers) {
  std::vector<Row> rows{{"WORKER", "OBSTACLE", "DETAIL"}};
  for (const Json& worker : workers) {
    std::string name = text_at(worker, "name");
    if (worker.at("obstacles").empty()) rows.push_back({name, "-", "can take it"});
    for (const Json& obstacle : worker.at("obstacles"))
      rows.push_back({std::exchange(name, ""), text_at(obstacle, "kind"), text_at(obstacle, "message")});
  }
  return rows;
}

void explain(Context& context) {
  const Json explanation = context.get(context.task_path("/explain"));
  const Json& workers = explanation.at("workers");
  context.print_text(explanation, align(explanation_facts(explanation)) +
                                      (workers.empty() ? "" : "\n" + align(verdicts(workers))));
}

}  // namespace

Subcommands task_commands() {
  const Options one{kTaskId, kCompany, kJson};
  return {
      command("list", "List tasks, newest first", "trimus list --state failed --limit 10", list,
              {{"--state STATE", "queued, running, succeeded, failed, timed_out, cancelled or lost"},
               {"--tag TAG", "Only tasks with this tag"},
               {"--limit N", "At most this many (default 100, or all with --json)"},
               kCompany,
               kJson}),
      command("show", "Show a task, its runs and what it was denied", "trimus show 3f9a --json", show, one),
      command("logs", "Print a task's stdout and stderr", "trimus logs -f 3f9a", logs,
              {kTaskId,
               kCompany,
               kJson,
               {"-f,--follow", "Go on until the task ends"},
               kRaw,
               {"--offset BYTES", "Start this far into the log"},
               {"--attempt N", "This attempt's log (default: the latest)"}}),
      command("cancel", "Cancel a task", "trimus cancel 3f9a", cancel, one),
      command("retry", "Queue an ended task again and print the new id", "trimus retry 3f9a", retry, one),
      command("explain", "Say, worker by worker, why a task waits", "trimus explain 3f9a", explain, one)};
}

}  // namespace trimus::cli
