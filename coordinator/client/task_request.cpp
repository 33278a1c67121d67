#include "coordinator/client/task_request.h"

#include <limits>
#include <nlohmann/json.hpp>

#include "coordinator/client/task_file.h"
#include "coordinator/client/terminal.h"
#include "shared/json/field.h"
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
  return structured && Json::accept(text) ? parse_json(text) : Json(text);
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
void add_tags(Json& task, const std::vector<std::string>& lists) {
  const std::optional<Field> written = Field(task).find("tags");
  TagSet tags = written ? read_wanted_tags(*written) : TagSet{};
  for (const std::string& list : lists) {
    for (const std::string& tag : split(list, ','))
      tags.insert(blame("--tag", [&] { return parse_wanted_tag(tag); }));
  }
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

void add_workspace(Json& task, const TaskFlags& flags) {
  if (flags.workspace && flags.git) throw InvalidInput("give --workspace or --git, not both");
  settle_workspace_path(task, std::filesystem::path(flags.file.value_or("")).parent_path());
  if (flags.workspace) task["workspace"] = {{"path", *flags.workspace}};
  if (flags.git) task["workspace"] = {{"git", *flags.git}};
  if ((flags.ref || flags.git_secret) && !Field(task).section("workspace").find("git"))
    throw InvalidInput("--ref and --git-secret need --git, the repository's URL");
  if (flags.ref) task["workspace"]["ref"] = blame("--ref", [&] { return utf8(*flags.ref); });
  if (flags.git_secret) task["workspace"]["secret"] = *flags.git_secret;
  for (const std::string& pattern : flags.artifacts)
    as_list(task["artifacts"]).push_back(blame("--artifact", [&] { return utf8(pattern); }));
}

void add_secrets(Json& task, const std::vector<std::string>& lists) {
  const std::optional<Field> written = Field(task).find("secrets");
  std::vector<std::string> names = written ? written->words() : std::vector<std::string>{};
  for (const std::string& name : split(join(lists, ","), ','))
    names.push_back(blame("--secret", [&] { return parse_secret_name(name); }));
  task["secrets"] = names;
}

void add_volumes(Json& task, const std::vector<std::string>& lists) {
  const std::optional<Field> written = Field(task).find("volumes");
  std::vector<std::string> names = written ? written->words() : std::vector<std::string>{};
  for (const std::string& name : split(join(lists, ","), ','))
    names.push_back(blame("--volume", [&] { return parse_volume_name(name); }));
  task["volumes"] = names;
}

void add_agent_or_peer(Json& task, const TaskFlags& flags) {
  if (flags.peer)
    place(task, {"adapter_config", "peer"}) = blame("--peer", [&] { return parse_peer_name(*flags.peer); });
  if (!flags.agent) return;
  const std::string agent = blame("--agent", [&] { return utf8(*flags.agent); });
  const bool names_peer = task.contains("adapter_config") && task["adapter_config"].contains("peer");
  (names_peer ? task["adapter_config"]["skill"] : task["agent"]) = agent;
}

std::int64_t whole_seconds(const std::string& text) { return parse_duration(text).count(); }

std::int64_t whole_number(const std::string& text) {
  return parse_integer(text, std::numeric_limits<int>::min(), std::numeric_limits<int>::max());
}

}  // namespace

Json build_task(const TaskFlags& flags, const Environment& environment) {
  if (!flags.file && !flags.image && !flags.agent && !flags.prompt && !flags.prompt_file &&
      flags.command.empty() && flags.settings.empty()) {
    throw InvalidInput(
        "there is nothing to run. Put a command after `--`, or give a --prompt, or a task file with -f");
  }
  return apply_flags(flags, environment, Json::object());
}

Json apply_flags(const TaskFlags& flags, const Environment& environment, Json base) {
  if (flags.prompt && flags.prompt_file) throw InvalidInput("give --prompt or --prompt-file, not both");
  if (flags.file == "-" && flags.prompt_file == "-") {
    throw InvalidInput("--file and --prompt-file cannot both read standard input");
  }

  Json task = flags.file ? read_task_file(*flags.file) : std::move(base);
  const auto take = [&](const char* flag, const std::optional<std::string>& text, const char* field,
                        auto parse) {
    if (text) task[field] = blame(flag, [&] { return parse(*text); });
  };
  take("--adapter", flags.adapter, "adapter", utf8);
  add_agent_or_peer(task, flags);
  take("--prompt", flags.prompt, "prompt", utf8);
  take("--prompt-file", flags.prompt_file, "prompt", read_prompt);
  take("--timeout", flags.timeout, "timeout_seconds", whole_seconds);
  take("--queue-timeout", flags.queue_timeout, "queue_timeout_seconds", whole_seconds);
  take("--gpus", flags.gpus, "gpus",
       [](const std::string& text) { return parse_integer(text, 0, kMaxGpus); });
  take("--priority", flags.priority, "priority", whole_number);
  take("--max-attempts", flags.max_attempts, "max_attempts", whole_number);
  take("--idempotency-key", flags.idempotency_key, "idempotency_key", utf8);

  if (flags.image)
    place(task, {"adapter_config", "image"}) = blame("--image", [&] { return utf8(*flags.image); });
  add_workspace(task, flags);
  if (flags.model)
    place(task, {"adapter_config", "model"}) = blame("--model", [&] { return utf8(*flags.model); });
  if (!flags.secrets.empty()) add_secrets(task, flags.secrets);
  if (!flags.tags.empty()) add_tags(task, flags.tags);
  if (!flags.volumes.empty()) add_volumes(task, flags.volumes);
  for (const std::string& assignment : flags.env) {
    blame("--env", [&] { add_variable(task, assignment, environment); });
  }
  if (!flags.command.empty()) {
    for (const std::string& word : flags.command) blame("the argument " + quote(word), [&] { utf8(word); });
    place(task, {"adapter_config", "command"}) = flags.command;
  }
  for (const std::string& setting : flags.settings)
    blame("--set", [&] { apply_setting(task, utf8(setting)); });
  settle_workspace_path(task, {});
  if (!flags.included.empty() && !Field(task).section("workspace").find("path"))
    throw InvalidInput("--include needs --workspace, the directory that the file is in");
  for (const std::string& path : flags.included) as_list(task["workspace"]["include"]).push_back(path);
  return task;
}

}  // namespace trimus::cli
