#include "coordinator/client/task_request.h"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "coordinator/client/api.h"
#include "coordinator/client/terminal.h"
#include "shared/json/document.h"
#include "shared/json/field.h"
#include "shared/json/written_number.h"
#include "shared/model/secrets.h"
#include "shared/model/tags.h"
#include "shared/model/task_spec.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::cli {
namespace {

// JSON cannot carry other bytes, and replacing them would run something that was not asked for.
std::string utf8(std::string text) {
  if (!is_utf8(text)) throw InvalidInput("is not UTF-8 text. Convert it to UTF-8, or encode it as base64");
  return text;
}

// A number where text is wanted is taken as it was written. JSON has no way to send TOML's 0o755 or 2024_01
// but as text.
void quote_written_numbers(Json& task) {
  for (const char* path : {"/issue", "/idempotency_key", "/adapter_config/env", "/adapter_config/command",
                           "/adapter_config/setup", "/adapter_config/extra_args", "/adapter_config/headers",
                           "/adapter_config/instructions", "/adapter_config/check"}) {
    const Json::json_pointer pointer(path);
    if (!task.contains(pointer)) continue;
    for (Json& value : task.at(pointer)) {
      if (is_written_number(value)) value = spelling_of(value);
    }
  }
}

Json read_task_file(const std::string& name) {
  return blame(name == "-" ? "standard input" : printable(name), [&] {
    try {
      Json task = parse_document(read_input(name), name);
      quote_written_numbers(task);
      return task;
    } catch (const std::system_error& error) {
      throw InvalidInput(error.code().message());
    }
  });
}

// The value at a path, with the tables on the way made if need be.
Json& place(Json& task, const std::vector<std::string>& path) {
  Json* value = &task;
  std::vector<std::string> walked;
  for (const std::string& key : path) {
    if (!value->is_object() && !value->is_null()) {
      throw InvalidInput(printable(join(walked, ".")) + " is not a table, so it cannot hold " + quote(key));
    }
    value = &(*value)[key];
    walked.push_back(key);
  }
  return *value;
}

// Byte for byte, since it may be a program's input.
std::string read_prompt(const std::string& name) { return utf8(read_input(name)); }

Json read_schema(const std::string& value) {
  if (trim(value).starts_with('{')) return parse_json(value);
  try {
    return parse_document(read_input(value), value);
  } catch (const std::system_error& error) {
    throw InvalidInput(printable(value) + ": " + error.code().message() +
                       ". Name a file, or write the JSON object itself");
  }
}

void add_variable(Json& task, const std::string& assignment, const Environment& environment) {
  const std::size_t equals = assignment.find('=');
  const std::string name = utf8(assignment.substr(0, equals));
  const auto inherited = environment.find(name);
  if (equals == std::string::npos && inherited == environment.end()) {
    throw InvalidInput(quote(name) + " is not set here. Write NAME=VALUE");
  }
  place(task, {"adapter_config", "env", name}) =
      utf8(equals == std::string::npos ? inherited->second : assignment.substr(equals + 1));
}

// Numbers and booleans stay text, which every field accepts, so that a version such as 1.10 keeps its zero.
Json setting_value(const std::string& text) {
  const bool structured = text.starts_with('[') || text.starts_with('{') || text.starts_with('"');
  return structured && !place_of_fault(text) ? parse_json(text) : Json(text);
}

void apply_setting(Json& task, const std::string& setting) {
  constexpr std::size_t kMaxDepth = 16;
  const std::size_t equals = setting.find('=');
  const std::vector<std::string> path = split(trim(std::string_view(setting).substr(0, equals)), '.');
  if (equals == std::string::npos || path.empty() || path.size() > kMaxDepth ||
      std::ranges::any_of(path, &std::string::empty)) {
    throw InvalidInput(quote(setting) + " is not DOTTED.FIELD=VALUE, as in adapter_config.memory=2g");
  }
  place(task, path) = setting_value(setting.substr(equals + 1));
}

// A flag adds to the file's tags: dropping one could send the task to a host that it must not run on.
void add_tags(Json& task, const Arguments& flags) {
  if (!flags.has("--tag")) return;
  const std::optional<Field> written = Field(task).find("tags");
  TagSet tags = written ? read_wanted_tags(*written) : TagSet{};
  for (const std::string& tag : flags.parsed_words("--tag", parse_wanted_tag)) tags.insert(tag);
  task["tags"] = tags;
}

// `workspace = "DIR"` is short for its `path`, which is relative to `base`.
void settle_workspace_path(Json& task, const std::filesystem::path& base) {
  const auto workspace = task.find("workspace");
  if (workspace == task.end()) return;
  if (workspace->is_string()) *workspace = {{"path", *workspace}};
  if (!workspace->contains("path")) return;
  const Field path = Field(*workspace, "workspace").at("path");
  if (path.c_string().empty()) path.fail("is empty; name a directory, such as .");
  (*workspace)["path"] = (base / path.c_string()).string();
}

// The list that a field holds, which may have been written as a single word.
Json& as_list(Json& field) {
  if (!field.is_array() && !field.is_null()) field = Json::array({field});
  return field;
}

void add_workspace(Json& task, const Arguments& flags) {
  flags.refuse_both("--workspace", "--git");
  flags.refuse_both("--workspace", "--from");
  flags.refuse_both("--git", "--from");
  settle_workspace_path(task, std::filesystem::path(flags.text("--file")).parent_path());
  if (const auto path = flags.find("--workspace")) task["workspace"] = {{"path", *path}};
  if (const auto url = flags.find("--git")) task["workspace"] = {{"git", *url}};
  if (const auto id = flags.parsed("--from", parse_short_id)) task["workspace"] = {{"from", *id}};
  const bool is_cloned = Field(task).section("workspace").find("git").has_value();
  if ((flags.has("--ref") || flags.has("--git-secret")) && !is_cloned)
    throw InvalidInput("--ref and --git-secret need --git, the repository's URL");
  if (flags.has("--depth") && !is_cloned)
    throw InvalidInput("--depth needs --git, the repository's URL. With --workspace, use --history");
  if (flags.has("--push") && !is_cloned)
    throw InvalidInput(
        "--push needs --git, the repository's URL. With --workspace, use `trimus apply --branch`");
  if (const auto depth = flags.parsed("--depth", parse_integer, 1, 1'000'000))
    task["workspace"]["depth"] = *depth;
  if (const auto branch = flags.parsed("--push", utf8)) task["workspace"]["push"] = *branch;
  if (const auto ref = flags.parsed("--ref", utf8)) task["workspace"]["ref"] = *ref;
  if (const auto secret = flags.find("--git-secret")) task["workspace"]["secret"] = *secret;
  for (const std::string& pattern : flags.all("--artifact"))
    as_list(task["artifacts"]).push_back(blame("--artifact", [&] { return utf8(pattern); }));
}

// These come after `--set`, which may name the directory.
void add_directory_options(Json& task, const Arguments& flags) {
  settle_workspace_path(task, {});
  const bool has_directory = Field(task).section("workspace").find("path").has_value();
  if (flags.has("--include") && !has_directory)
    throw InvalidInput("--include needs --workspace, the directory that the file is in");
  if (flags.has("--history") && !has_directory)
    throw InvalidInput("--history needs --workspace, the repository's directory. With --git, use --depth");
  for (const std::string& path : flags.all("--include"))
    as_list(task["workspace"]["include"]).push_back(path);
  if (const auto commits = flags.parsed("--history", utf8)) task["workspace"]["history"] = *commits;
}

Json shell_command(const std::string& line) {
  if (trim(line).empty()) throw InvalidInput("is empty; give a shell command, as in 'make test'");
  return Json::array({"sh", "-c", utf8(line)});
}

void add_names(Json& task, const char* field, const std::vector<std::string>& names) {
  if (names.empty()) return;
  if (const std::optional<Field> written = Field(task).find(field)) task[field] = written->words();
  for (const std::string& name : names) task[field].push_back(name);
}

void add_agent_or_peer(Json& task, const Arguments& flags) {
  if (const auto peer = flags.parsed("--peer", parse_peer_name))
    place(task, {"adapter_config", "peer"}) = *peer;
  const std::optional<std::string> agent = flags.parsed("--agent", utf8);
  if (!agent) return;
  const bool names_peer = task.contains("adapter_config") && task["adapter_config"].contains("peer");
  (names_peer ? task["adapter_config"]["skill"] : task["agent"]) = *agent;
}

std::int64_t whole_seconds(const std::string& text) { return parse_duration(text).count(); }

std::int64_t whole_number(const std::string& text) {
  return parse_integer(text, std::numeric_limits<int>::min(), std::numeric_limits<int>::max());
}

}  // namespace

void refuse_stray_words(const Arguments& flags, const std::string& file) {
  if (!flags.has("COMMAND")) return;
  throw InvalidInput("unexpected " + quote(flags.all("COMMAND").front()) +
                     ". Put a command after `--`, and " + file + " after -f");
}

Json build_task(const Arguments& flags, const Environment& environment) {
  refuse_stray_words(flags, "a task file");
  const auto sources = {"--file", "--image", "--agent", "--prompt", "--prompt-file", "--set"};
  if (flags.command.empty() &&
      std::ranges::none_of(sources, [&](const char* flag) { return flags.has(flag); })) {
    throw InvalidInput(
        "there is nothing to run. Put a command after `--`, or give a --prompt, or a task file with -f");
  }
  return apply_flags(flags, environment, Json::object());
}

Json apply_flags(const Arguments& flags, const Environment& environment, Json base) {
  flags.refuse_both("--prompt", "--prompt-file");
  if (flags.text("--file") == "-" && flags.text("--prompt-file") == "-") {
    throw InvalidInput("--file and --prompt-file cannot both read standard input");
  }

  Json task = flags.has("--file") ? read_task_file(flags.text("--file")) : std::move(base);
  const auto take = [&](const char* flag, const char* field, auto parse) {
    if (const auto value = flags.parsed(flag, parse)) place(task, split(field, '.')) = *value;
  };
  take("--adapter", "adapter", utf8);
  add_agent_or_peer(task, flags);
  take("--prompt", "prompt", utf8);
  take("--prompt-file", "prompt", read_prompt);
  for (const std::string& name : flags.all("--attach")) {
    as_list(place(task, {"attachments"})).push_back(blame("--attach " + printable(name), [&] {
      return Picture::of(read_input(name)).to_json();
    }));
  }
  take("--timeout", "timeout_seconds", whole_seconds);
  take("--queue-timeout", "queue_timeout_seconds", whole_seconds);
  take("--gpus", "gpus", [](const std::string& text) { return parse_integer(text, 0, kMaxGpus); });
  take("--priority", "priority", whole_number);
  take("--max-attempts", "max_attempts", whole_number);
  take("--idempotency-key", "idempotency_key", utf8);
  take("--image", "adapter_config.image", utf8);
  add_workspace(task, flags);
  take("--setup", "adapter_config.setup", shell_command);
  for (const std::string& pattern : flags.all("--cache-setup")) {
    as_list(place(task, {"adapter_config", "cache_setup"})).push_back(blame("--cache-setup", [&] {
      return utf8(pattern);
    }));
  }
  take("--check", "adapter_config.check", shell_command);
  take("--model", "adapter_config.model", utf8);
  take("--json-schema", "adapter_config.json_schema", read_schema);
  if (flags.has("--project-config")) place(task, {"adapter_config", "project_config"}) = true;
  add_names(task, "secrets", flags.parsed_words("--secret", parse_secret_name));
  add_tags(task, flags);
  add_names(task, "volumes", flags.parsed_words("--volume", parse_volume_name));
  for (const std::string& assignment : flags.all("--env")) {
    blame("--env", [&] { add_variable(task, assignment, environment); });
  }
  if (!flags.command.empty()) {
    for (const std::string& word : flags.command) blame("the argument " + quote(word), [&] { utf8(word); });
    place(task, {"adapter_config", "command"}) = flags.command;
  }
  for (const std::string& setting : flags.all("--set"))
    blame("--set", [&] { apply_setting(task, utf8(setting)); });
  add_directory_options(task, flags);
  return task;
}

}  // namespace trimus::cli
