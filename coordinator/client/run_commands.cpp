#include <csignal>
#include <nlohmann/json.hpp>

#include "coordinator/client/commands.h"
#include "coordinator/client/follow.h"
#include "coordinator/client/interrupts.h"
#include "coordinator/client/missing_parts.h"
#include "coordinator/client/submission.h"
#include "coordinator/client/table.h"
#include "coordinator/client/task_request.h"
#include "coordinator/client/terminal.h"
#include "shared/json/field.h"

namespace trimus::cli {
namespace {

using namespace std::chrono_literals;

void submit(Context& context) {
  Api& api = context.api();
  Json request = build_task(context, current_environment());
  const std::optional<fs::path> sent = directory_to_send(request);
  const Json task = Submission(api, std::move(request)).submit();
  remember_directory(task, sent);
  context.print_row(task, {text_at(task, "id")});
}

// As with a local command in a pipeline, `trimus run -- yes | head` must end, and without first fetching a
// log that nobody will read. Returns the status to exit with.
int abandon(Api& api, const std::string& id) {
  const Json task =
      persist([&] { return api.http().post(api.task_path(id, "/cancel"), Json::object()); }, 5s);
  return task_has_ended(task) ? exit_status(task) : 128 + SIGPIPE;
}

// The exit status of a command that has delivered these parts of an ended task, and its files if `out` is
// set.
int delivery_status(const Json& task, MissingParts::Parts delivered, const std::optional<std::string>& out) {
  if (out) delivered.insert({Omission::Part::patch, Omission::Part::artifacts});
  const int status = exit_status(task);
  return status == 0 && MissingParts(task).any_of(delivered) ? kCouldNotRun : status;
}

// Prints the log of each attempt, and returns the task once it has ended.
Json stream_log(Context& context, const std::string& id, LogPrinter& printer) {
  Api& api = context.api();
  const std::string path = api.task_path(id, "/log");
  const LogEnds ends{
      .fetch = [&](const http::Query& query) { return persist([&] { return api.poll(path, query); }); },
      .on_chunk =
          [&](const LogChunk& chunk) {
            if (printer.write(chunk)) return;
            context.task_status = abandon(api, id);
            throw ExitWith{*context.task_status};
          },
      .on_progress = [&](const std::string& line) { printer.remark(line); },
      .on_task = [&](const Json& seen) { printer.set_task(seen); }};
  return read_log({.attempt = 1, .follow = true, .later_attempts = true}, ends);
}

void submit_and_follow(Context& context, Submission& submission, const std::optional<fs::path>& sent = {}) {
  const std::optional<std::string> out = prepare_output(context);
  const bool has_prompt = submission.request().contains("prompt");
  // Only now: until the prompt has been read and the workspace sent, a signal should simply end the process.
  Interrupts interrupts(context.api());
  const Json submitted = submission.submit();
  const std::string id = text_at(submitted, "id");
  interrupts.attach(id);
  remember_directory(submitted, sent);
  say("task " + id);
  if (!has_prompt && has_unread_input())
    say("stdin is not passed to the task; to pass it, add --prompt-file -");

  LogPrinter printer(context.has("--raw"));
  Json task;
  try {
    task = stream_log(context, id, printer);
  } catch (const std::runtime_error&) {
    interrupts.say_farewell();  // As when the disk under stdout is full.
    throw;
  }
  printer.finish();

  if (const auto failure = describe_failure(task)) printer.remark(*failure);
  if (!text_at(task, "result.incomplete").empty()) printer.end_line();
  MissingParts(task).say_all();
  if (const Field spec = Field(submitted).section("spec");
      out || spec.find("workspace") || spec.find("interactive")) {
    printer.end_line();
    bring_files_home(context.api(), id, out, sent);
  }
  for (const std::string& line : describe_question(task)) printer.remark(line);
  const std::optional<int> signal = interrupts.cause();
  context.task_status = signal && text_at(task, "state") == "cancelled"
                            ? 128 + *signal
                            : delivery_status(task, {Omission::Part::log, Omission::Part::patch}, out);
}

void run(Context& context) {
  Api& api = context.api();
  Json request = build_task(context, current_environment());
  const std::optional<fs::path> sent = directory_to_send(request);
  Submission submission(api, std::move(request));
  submit_and_follow(context, submission, sent);
}

void reply(Context& context) {
  if (!context.has("--prompt") && !context.has("--prompt-file"))
    throw InvalidInput(
        "give the answer, or say what the agent should do next, with --prompt or --prompt-file");
  const bool detaches = context.has("--detach");
  if (detaches && (context.has("--out") || context.has("--raw")))
    throw InvalidInput("--detach cannot go with --out or --raw");
  if (context.wants_json() && !detaches)
    throw InvalidInput("--json prints the new task, so it needs --detach");
  const std::string path = context.task_path("/reply");
  Submission submission(context.api(), apply_flags(context, {}, Json::object()), path);
  if (!detaches) return submit_and_follow(context, submission);
  const Json task = submission.submit();
  context.print_row(task, {text_at(task, "id")});
}

void wait(Context& context) {
  Api& api = context.api();
  const std::optional<std::string> out = prepare_output(context);
  Progress progress;
  const auto poll = [&](std::string_view id) {
    return api.poll(api.task_path(id), {{"wait", std::to_string(progress.poll_time().count())}});
  };
  // A coordinator that never answered is a mistake to report. One that went away is worth waiting for.
  Json task = persist([&] { return poll(context.text("ID")); }, 5s);
  while (!task_has_ended(task)) {
    if (const auto line = progress.change(task)) say(*line);
    task = persist([&] { return poll(text_at(task, "id")); });
  }
  if (const auto failure = describe_failure(task)) say(*failure);
  MissingParts(task).say_all();
  if (out) bring_files_home(api, text_at(task, "id"), out);
  for (const std::string& line : describe_question(task)) say(line);
  if (context.wants_json()) print_json(task);
  MissingParts::Parts delivered;
  if (context.wants_json()) delivered.insert(Omission::Part::result);
  context.task_status = delivery_status(task, std::move(delivered), out);
}

}  // namespace

Subcommands run_commands() {
  const Option prompt_file{"--prompt-file FILE", "The same from a file, or - for stdin"};
  const Option attach{"--attach FILE...", "Show the model this picture: PNG, JPEG, GIF or WebP"};
  const Option key{"--idempotency-key KEY", "The same key gives the same task"};
  const Option out{"--out DIR", "Save the patch and the artifacts here"};
  const auto task = concat<Options>(
      {{{"COMMAND...", "The program and its arguments, after --"},
        {"-f,--file TASK", "A task in JSON or TOML, or - for stdin. Flags override it"},
        {"--agent NAME", "Take the adapter, its settings and secrets from this agent"},
        {"--peer NAME", "Hand it to this peer; --agent then names the peer's skill"}},
       preset_options(),
       {{"--prompt TEXT", "What an agent should do, or a command reads on stdin"},
        prompt_file,
        attach,
        {"--workspace DIR", "Upload this directory, less what .gitignore lists and credentials"},
        {"--include FILE...", "Upload this file of it, though it is ignored or may hold credentials"},
        {"--history N|all", "Bring that many of its latest commits, or all"},
        {"--from ID", "Start from the files that this task left"},
        {"--git URL", "Clone this repository on the worker as the workspace"},
        {"--ref REF", "Its branch, tag or commit"},
        {"--depth N", "Clone only that many commits"},
        {"--push BRANCH", "Push the run's commits to this branch of it"},
        {"--git-secret NAME", "The secret that holds its credential"},
        {"--artifact GLOB...", "Return these files of the workspace"},
        {"--timeout DURATION", "Seconds, or as in 10m (default 1h)"},
        {"--queue-timeout DURATION", "Give up if it has not started by then (default: never)"},
        {"--priority N", "Higher goes first (default 0)"},
        {"--max-attempts N", "How often it may be started (default 1)"},
        key,
        kCompany}});
  return {command("run", "Run a task, stream its output and exit with its code",
                  "trimus run --tag gpu --timeout 10m -- python3 -c 'print(6 * 7)'", run,
                  concat<Options>({task, {out, kRaw}})),
          command("submit", "Queue a task and print its id", "id=$(trimus submit -f task.toml)", submit,
                  concat<Options>({task, {kJson}})),
          command("reply", "Answer a task or continue its conversation, with the same files",
                  "trimus reply 3f9a --prompt 'Now add a test'", reply,
                  {{"ID", "The conversation's latest task"},
                   {"--prompt TEXT", "The answer, or what the agent should do next"},
                   prompt_file,
                   attach,
                   {"--timeout DURATION", "As in 10m (default: the earlier task's)"},
                   key,
                   {"--detach", "Print the new task's id, and do not wait"},
                   out,
                   kRaw,
                   kCompany,
                   kJson}),
          command("wait", "Wait for a task to end and exit with its code", "trimus wait 3f9a", wait,
                  {kTaskId, out, kCompany, kJson})};
}

}  // namespace trimus::cli
