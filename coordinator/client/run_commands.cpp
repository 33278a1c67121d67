#include <csignal>
#include <nlohmann/json.hpp>

#include "coordinator/client/api.h"
#include "coordinator/client/commands.h"
#include "coordinator/client/file_commands.h"
#include "coordinator/client/follow.h"
#include "coordinator/client/interrupts.h"
#include "coordinator/client/missing_parts.h"
#include "coordinator/client/table.h"
#include "coordinator/client/task_request.h"
#include "coordinator/client/terminal.h"
#include "coordinator/client/transfers.h"
#include "shared/json/field.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"

namespace trimus::cli {
namespace {

using namespace std::chrono_literals;

struct SubmitFlags : CommonFlags {
  CommandLine* invocation = nullptr;
  TaskFlags task;
  std::vector<std::string> stray_words;
  std::optional<std::string> out;
  bool raw = false;
};

struct ReplyFlags : SubmitFlags {
  std::string id;
  bool detach = false;
};

struct WaitFlags : CommonFlags {
  CommandLine* invocation = nullptr;
  std::string id;
  std::optional<std::string> out;
};

Json requested_task(const SubmitFlags& flags) {
  if (!flags.stray_words.empty()) {
    throw InvalidInput("unexpected " + quote(flags.stray_words.front()) +
                       ". Put a command after `--`, and a task file after -f");
  }
  TaskFlags task = flags.task;
  task.command = flags.invocation->command;
  return build_task(task, current_environment());
}

// Every submission carries a key, so one whose reply was lost can be repeated without running twice.
Json submit_task(Api& api, const std::string& path, Json request) {
  if (!Field(request).find("idempotency_key")) request["idempotency_key"] = "cli-" + to_hex(random_bytes(16));
  try {
    return persist([&] { return api.http().post(path, request); }, 5s);
  } catch (const http::Untrusted&) {
    throw;
  } catch (const http::Unreachable& error) {
    throw http::Unreachable(std::string(error.what()) +
                            ". To repeat this with no risk of running it twice, add " + "--idempotency-key " +
                            shell_word(text_at(request, "idempotency_key")));
  }
}

void print_submitted(const Json& task, bool json) {
  if (json) return print_json(task);
  print(printable(text_at(task, "id")) + "\n");
}

void submit(const SubmitFlags& flags) {
  Api api = Api::open(flags.company);
  Json request = requested_task(flags);
  upload_workspace(api, request);
  print_submitted(submit_task(api, api.company_path("/tasks"), std::move(request)), flags.json);
}

// As with a local command in a pipeline, `trimus run -- yes | head` must end, and without first fetching a
// log that nobody will read. Returns the status to exit with.
int abandon(Api& api, const std::string& id) {
  const Json task =
      persist([&] { return api.http().post(api.task_path(id, "/cancel"), Json::object()); }, 5s);
  return task_has_ended(task) ? exit_status(task) : 128 + SIGPIPE;
}

void announce(const Json& task, Interrupts& interrupts) {
  interrupts.attach(text_at(task, "id"));
  say("task " + text_at(task, "id"));
}

// The exit status of a command that has delivered these parts of an ended task, and its files if `out` is
// set.
int delivery_status(const Json& task, MissingParts::Parts delivered, const std::optional<std::string>& out) {
  if (out) delivered.insert({Omission::Part::patch, Omission::Part::artifacts});
  const int status = exit_status(task);
  return status == 0 && MissingParts(task).any_of(delivered) ? kCouldNotRun : status;
}

// Prints the log of each attempt, and returns the task once it has ended.
Json stream_log(const SubmitFlags& flags, Api& api, const std::string& id, LogPrinter& printer) {
  const std::string path = api.task_path(id, "/log");
  const LogEnds ends{
      .fetch = [&](const http::Query& query) { return persist([&] { return api.poll(path, query); }); },
      .on_chunk =
          [&](const LogChunk& chunk) {
            if (printer.write(chunk)) return;
            flags.invocation->task_status = abandon(api, id);
            throw ExitWith{*flags.invocation->task_status};
          },
      .on_progress = [&](const std::string& line) { printer.remark(line); },
      .on_task = [&](const Json& seen) { printer.set_task(seen); }};
  return read_log({.attempt = 1, .follow = true, .later_attempts = true}, ends);
}

void follow(const SubmitFlags& flags, Api& api, Interrupts& interrupts, const Json& submitted,
            std::string_view apply_command) {
  const std::string id = text_at(submitted, "id");
  LogPrinter printer(flags.raw);
  Json task;
  try {
    task = stream_log(flags, api, id, printer);
  } catch (const std::runtime_error&) {
    interrupts.say_farewell();  // As when the disk under stdout is full.
    throw;
  }
  printer.finish();

  if (const auto failure = describe_failure(task)) printer.remark(*failure);
  if (!text_at(task, "result.incomplete").empty()) printer.end_line();
  MissingParts(task).say_all();
  if (const Field spec = Field(submitted).section("spec");
      flags.out || spec.find("workspace") || spec.find("interactive")) {
    printer.end_line();
    bring_files_home(api, id, flags.out, apply_command);
  }
  for (const std::string& line : describe_question(task)) printer.remark(line);
  const std::optional<int> signal = interrupts.cause();
  flags.invocation->task_status =
      signal && text_at(task, "state") == "cancelled"
          ? 128 + *signal
          : delivery_status(task, {Omission::Part::log, Omission::Part::patch}, flags.out);
}

void run(const SubmitFlags& flags) {
  Api api = Api::open(flags.company);
  Json request = requested_task(flags);
  const bool has_prompt = request.contains("prompt");
  const std::string apply_command = upload_workspace(api, request);
  prepare_output(flags.out);
  // Only now: until the prompt has been read and the workspace sent, a signal should simply end the process.
  Interrupts interrupts(api);
  const Json task = submit_task(api, api.company_path("/tasks"), std::move(request));
  announce(task, interrupts);
  if (!has_prompt && has_unread_input())
    say("stdin is not passed to the task; to pass it, add --prompt-file -");

  follow(flags, api, interrupts, task, apply_command);
}

void reply(const ReplyFlags& flags) {
  if (!flags.task.prompt && !flags.task.prompt_file)
    throw InvalidInput(
        "give the answer, or say what the agent should do next, with --prompt or --prompt-file");
  if (flags.detach && (flags.out || flags.raw)) throw InvalidInput("--detach cannot go with --out or --raw");
  if (flags.json && !flags.detach) throw InvalidInput("--json prints the new task, so it needs --detach");
  Api api = Api::open(flags.company);
  const std::string path = api.task_path(flags.id, "/reply");
  Json request = apply_flags(flags.task, {}, Json::object());
  if (flags.detach) return print_submitted(submit_task(api, path, std::move(request)), flags.json);
  prepare_output(flags.out);
  Interrupts interrupts(api);
  const Json task = submit_task(api, path, std::move(request));
  announce(task, interrupts);
  // Only the first turn knew whether the workspace was a subdirectory, whose files git would skip in silence.
  follow(flags, api, interrupts, task, "git apply --verbose");
}

void wait(const WaitFlags& flags) {
  Api api = Api::open(flags.company);
  prepare_output(flags.out);
  Progress progress;
  const auto poll = [&](std::string_view id) {
    return api.poll(api.task_path(id), {{"wait", std::to_string(progress.poll_time().count())}});
  };
  // A coordinator that never answered is a mistake to report. One that went away is worth waiting for.
  Json task = persist([&] { return poll(flags.id); }, 5s);
  while (!task_has_ended(task)) {
    if (const auto line = progress.change(task)) say(*line);
    task = persist([&] { return poll(text_at(task, "id")); });
  }
  if (const auto failure = describe_failure(task)) say(*failure);
  MissingParts(task).say_all();
  if (flags.out) bring_files_home(api, text_at(task, "id"), flags.out);
  for (const std::string& line : describe_question(task)) say(line);
  if (flags.json) print_json(task);
  MissingParts::Parts delivered;
  if (flags.json) delivered.insert(Omission::Part::result);
  flags.invocation->task_status = delivery_status(task, std::move(delivered), flags.out);
}

void add_task_flags(const Subcommand& command, SubmitFlags& flags) {
  TaskFlags& task = flags.task;
  command.repeated("COMMAND", "", flags.stray_words, "The program and its arguments, after --");
  command.option("-f,--file", "TASK", task.file, "A task in JSON or TOML, or - for stdin. Flags override it");
  command.option("--agent", "NAME", task.agent, "Take the adapter, its settings and secrets from this agent");
  command.option("--peer", "NAME", task.peer, "Hand it to this peer; --agent then names the peer's skill");
  add_preset_flags(command, task);
  command.option("--prompt", "TEXT", task.prompt, "What an agent should do, or a command reads on stdin");
  command.option("--prompt-file", "FILE", task.prompt_file, "The same from a file, or - for stdin");
  command.option("--workspace", "DIR", task.workspace,
                 "Upload this directory, less what .gitignore lists and credentials");
  command.repeated("--include", "FILE", task.included,
                   "Upload this file of it, though it is ignored or may hold credentials");
  command.option("--git", "URL", task.git, "Clone this repository on the worker as the workspace");
  command.option("--ref", "REF", task.ref, "Its branch, tag or commit");
  command.option("--git-secret", "NAME", task.git_secret, "The secret that holds its credential");
  command.repeated("--artifact", "GLOB", task.artifacts, "Return these files of the workspace");
  command.option("--timeout", "DURATION", task.timeout, "Seconds, or as in 10m (default 1h)");
  command.option("--queue-timeout", "DURATION", task.queue_timeout,
                 "Give up if it has not started by then (default: never)");
  command.option("--priority", "N", task.priority, "Higher goes first (default 0)");
  command.option("--max-attempts", "N", task.max_attempts, "How often it may be started (default 1)");
  command.option("--idempotency-key", "KEY", task.idempotency_key, "The same key gives the same task");
  flags.add_company(command);
}

void add_follow_flags(const Subcommand& command, SubmitFlags& flags) {
  command.option("--out", "DIR", flags.out, "Save the patch and the artifacts here");
  command.flag("--raw", flags.raw, "Print an agent's events, not its readable output");
}

void add_reply_command(const Subcommand& root, CommandLine& invocation) {
  const Subcommand command =
      root.add("reply", "Answer a task or continue its conversation, with the same files",
               "trimus reply 3f9a --prompt 'Now add a test'");
  ReplyFlags& flags = command.runs(reply);
  flags.invocation = &invocation;
  command.required("ID", "", flags.id, "The conversation's latest task");
  command.option("--prompt", "TEXT", flags.task.prompt, "The answer, or what the agent should do next");
  command.option("--prompt-file", "FILE", flags.task.prompt_file, "The same from a file, or - for stdin");
  command.option("--timeout", "DURATION", flags.task.timeout, "As in 10m (default: the earlier task's)");
  command.option("--idempotency-key", "KEY", flags.task.idempotency_key, "The same key gives the same task");
  command.flag("--detach", flags.detach, "Print the new task's id, and do not wait");
  add_follow_flags(command, flags);
  flags.add_common(command);
}

}  // namespace

void add_run_commands(const Subcommand& root, CommandLine& invocation) {
  Subcommand command = root.add("run", "Run a task, stream its output and exit with its code",
                                "trimus run --tag gpu --timeout 10m -- python3 -c 'print(6 * 7)'");
  SubmitFlags& run_flags = command.runs(run);
  run_flags.invocation = &invocation;
  add_task_flags(command, run_flags);
  add_follow_flags(command, run_flags);

  command = root.add("submit", "Queue a task and print its id", "id=$(trimus submit -f task.toml)");
  SubmitFlags& submit_flags = command.runs(submit);
  submit_flags.invocation = &invocation;
  add_task_flags(command, submit_flags);
  submit_flags.add_json(command);

  add_reply_command(root, invocation);

  command = root.add("wait", "Wait for a task to end and exit with its code", "trimus wait 3f9a");
  WaitFlags& wait_flags = command.runs(wait);
  wait_flags.invocation = &invocation;
  command.required("ID", "", wait_flags.id, "The task's id, or its start");
  command.option("--out", "DIR", wait_flags.out, "Save the patch and the artifacts here");
  wait_flags.add_common(command);
}

}  // namespace trimus::cli
