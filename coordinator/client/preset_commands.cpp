#include <nlohmann/json.hpp>

#include "coordinator/client/api.h"
#include "coordinator/client/commands.h"
#include "coordinator/client/table.h"
#include "coordinator/client/task_request.h"
#include "coordinator/client/terminal.h"
#include "shared/model/secrets.h"
#include "shared/model/task_spec.h"
#include "shared/text/strings.h"
#include "shared/text/utf8.h"

namespace trimus::cli {
namespace {

using Style = Column::Style;

struct NameFlags : CommonFlags {
  std::string name;
};

struct SecretFlags : NameFlags {
  bool any_task = false;
  bool allow_in_files = false;
  std::vector<std::string> stray_words;
};

struct AgentFlags : NameFlags {
  const CommandLine* invocation = nullptr;
  TaskFlags settings;
  std::vector<std::string> unset;
  std::vector<std::string> stray_words;
};

struct PublishFlags : NameFlags {
  std::optional<std::string> description;
  bool is_public = false;
};

std::string read_secret_value(const std::string& name) {
  std::string value(without_bom(read_hidden_input("Value of " + name + ": ")));
  if (value.ends_with('\n')) value.resize(value.size() - (value.ends_with("\r\n") ? 2 : 1));
  if (value.empty())
    throw InvalidInput("there was no value on stdin. Pass it as in: trimus secret set " + name + " < FILE");
  if (!is_utf8(value))
    throw InvalidInput("the value is not UTF-8 text. Convert it to UTF-8, or encode it as base64");
  // They may be meant, but in a value of one line they are more often left by an editor.
  if (const std::string_view bare = trim(value); bare != value && bare.find('\n') == bare.npos)
    say("the value starts or ends with spaces or line ends, which are kept as part of it");
  return value;
}

void set_secret(const SecretFlags& flags) {
  constexpr std::size_t kShortestRedacted = 4;
  if (!flags.stray_words.empty() || flags.name.find('=') != std::string::npos) {
    throw InvalidInput(
        "the value goes on stdin, which keeps it out of the process list and the shell's history. Run: "
        "trimus "
        "secret set NAME");
  }
  const std::string name = parse_secret_name(flags.name);
  Api api = Api::open(flags.company);
  const std::string path = api.company_path("/secrets");
  const std::string value = read_secret_value(name);
  Json request{{"name", name}, {"value", value}, {"any_task", flags.any_task}};
  if (flags.allow_in_files) request["allow_in_files"] = true;
  const Json secret = api.http().post(path, request);
  if (flags.allow_in_files)
    say("patches and artifacts may hold it, and everyone in the company can read those");
  if (trim(value).size() < kShortestRedacted) say("the value is too short to be redacted from logs");
  if (flags.json) return print_json(secret);
  print(name + (flags.any_task ? " is set; every member can use it, and so read it\n"
                               : " is set, for admins' tasks and the agents that hold it\n"));
}

void list_secrets(const CommonFlags& flags) {
  Api api = Api::open(flags.company);
  print_list(api.list(api.company_path("/secrets")), flags.json,
             {{"NAME", "name"},
              {"ANY TASK", "any_task"},
              {"IN FILES", "allow_in_files"},
              {"UPDATED", "updated_at", Style::time},
              {"AGENTS", "agents"}},
             "no secrets that you can name. An admin makes one with: trimus secret set NAME");
}

void remove_secret(const NameFlags& flags) {
  const std::string name = parse_secret_name(flags.name);
  Api api = Api::open(flags.company);
  const Json secret =
      api.remove_if_present(api.company_path("/secrets"), api.company_path("/secrets/" + name));
  if (const std::string agents = text_at(secret, "agents"); !agents.empty())
    say("these agents hold it, and take no task until it is set again or taken from them: " + agents);
  if (flags.json) return print_json(secret);
  if (!secret.is_null()) print(align({{name, "removed"}}));
}

std::string agent_path(Api& api, std::string_view name) {
  return api.company_path("/agents/" + parse_agent_name(name));
}

// A key of a table, or a word of a list. What is not there is left alone, so the command can be repeated.
void unset_field(Json& holder, std::string_view path) {
  const std::size_t dot = path.find('.');
  const std::string key(path.substr(0, dot));
  if (holder.is_array()) {
    std::erase_if(holder.get_ref<Json::array_t&>(), [&](const Json& word) {
      return word.is_string() && to_lower(word.get<std::string>()) == to_lower(path);
    });
  } else if (!holder.contains(key)) {
    return;
  } else if (dot == path.npos) {
    holder.erase(key);
  } else {
    unset_field(holder[key], path.substr(dot + 1));
  }
}

// `base` is what the flags change when there is no file.
Json requested_agent(const AgentFlags& flags, Json base) {
  if (!flags.stray_words.empty()) {
    throw InvalidInput("unexpected " + quote(flags.stray_words.front()) +
                       ". Put a command after `--`, and an agent's file after -f");
  }
  for (const std::string& path : flags.unset) {
    const Json before = base;
    unset_field(base, trim(path));
    if (base == before) say("--unset: the agent has no " + quote(path));
  }
  TaskFlags settings = flags.settings;
  settings.command = flags.invocation->command;
  Json agent = apply_flags(settings, current_environment(), std::move(base));
  // What a failed export leaves would otherwise make an agent with no settings, or wipe one.
  if (settings.file && agent.empty())
    throw InvalidInput(quote(*settings.file) + " has no settings. Give at least the adapter");
  // So that what `agent show --json` prints can be given back.
  for (const char* key : {"name", "effective", "published", "created_at", "updated_at"}) agent.erase(key);
  return agent;
}

void print_agent(const Json& agent, bool json) {
  if (json) return print_json(agent);
  print(format_agent(agent, wall_now()));
}

void create_agent(const AgentFlags& flags) {
  Json request = requested_agent(flags, Json::object());
  request["name"] = parse_agent_name(flags.name);
  Api api = Api::open(flags.company);
  print_agent(api.http().post(api.company_path("/agents"), request), flags.json);
}

void update_agent(const AgentFlags& flags) {
  if (flags.settings.file && !flags.unset.empty())
    throw InvalidInput("a file replaces the whole agent, so there is nothing for --unset to take out");
  Api api = Api::open(flags.company);
  const std::string path = agent_path(api, flags.name);
  print_agent(api.http().post(path, requested_agent(flags, api.http().get(path))), flags.json);
}

void show_agent(const NameFlags& flags) {
  Api api = Api::open(flags.company);
  print_agent(api.http().get(agent_path(api, flags.name)), flags.json);
}

void list_agents(const CommonFlags& flags) {
  Api api = Api::open(flags.company);
  print_list(api.list(api.company_path("/agents")), flags.json,
             {{"NAME", "name"},
              {"ADAPTER", "adapter"},
              {"MODEL", "adapter_config.model"},
              {"UPDATED", "updated_at", Style::time},
              {"PUBLISHED", "published.card"},
              {"TAGS", "tags"},
              {"SECRETS", "secrets"}},
             "no agents. An admin makes one with: trimus agent create NAME --adapter claude_sandbox");
}

void remove_agent(const NameFlags& flags) {
  Api api = Api::open(flags.company);
  const Json agent = api.remove_if_present(api.company_path("/agents"), agent_path(api, flags.name));
  if (flags.json) return print_json(agent);
  if (!agent.is_null()) print(align({{text_at(agent, "name"), "removed"}}));
}

void publish_agent(const PublishFlags& flags) {
  Json request{{"public", flags.is_public}};
  if (flags.description) request["description"] = *flags.description;
  Api api = Api::open(flags.company);
  print_agent(api.http().post(agent_path(api, flags.name) + "/publish", request), flags.json);
}

void unpublish_agent(const NameFlags& flags) {
  Api api = Api::open(flags.company);
  print_agent(api.http().post(agent_path(api, flags.name) + "/unpublish", Json::object()), flags.json);
}

template <class Flags>
Flags& takes_name(const Subcommand& command, void (*action)(const Flags&), const std::string& help) {
  Flags& flags = command.runs(action);
  command.required("NAME", "", flags.name, help);
  flags.add_common(command);
  return flags;
}

void add_secret_commands(const Subcommand& group) {
  Subcommand command = group.add("set", "Store a value from stdin, or replace it",
                                 "trimus secret set ANTHROPIC_API_KEY < key.txt");
  SecretFlags& flags = takes_name(command, set_secret, "The variable that will carry it");
  command.repeated("EXTRA", "", flags.stray_words, "Refused: the value is never an argument");
  command.flag("--any-task", flags.any_task, "Let every member use it, and so read it");
  command.flag("--allow-in-files", flags.allow_in_files, "Let patches and artifacts carry it out of a run");

  command = group.add("list", "List secrets, never their values", "trimus secret list --json");
  command.runs(list_secrets).add_common(command);
  takes_name(group.add("remove", "Remove a secret", "trimus secret remove NPM_TOKEN"), remove_secret,
             "The secret's name");
}

AgentFlags& takes_settings(const Subcommand& command, void (*action)(const AgentFlags&),
                           const CommandLine& invocation) {
  AgentFlags& flags = takes_name(command, action, "Lowercase letters, digits, - and _");
  flags.invocation = &invocation;
  command.repeated("COMMAND", "", flags.stray_words, "A fixed program and its arguments, after --");
  command.option("-f,--file", "AGENT", flags.settings.file,
                 "All its settings in JSON or TOML, or - for stdin. Flags override it");
  add_preset_flags(command, flags.settings);
  return flags;
}

void add_agent_commands(const Subcommand& group, const CommandLine& invocation) {
  takes_settings(group.add("create", "Make an agent, unless the same one exists",
                           "trimus agent create fixer --adapter claude_sandbox --secret ANTHROPIC_API_KEY"),
                 create_agent, invocation);

  Subcommand command =
      group.add("update", "Change the given settings of an agent, or all of them from a file",
                "trimus agent update fixer --model opus --unset secrets.NPM_TOKEN");
  command.repeated("--unset", "FIELD", takes_settings(command, update_agent, invocation).unset,
                   "Take out a field, or a word of a list, as in secrets.NPM_TOKEN");

  takes_name(group.add("show", "Show an agent", "trimus agent show fixer"), show_agent, "The agent's name");
  command = group.add("list", "List agents", "trimus agent list --json");
  command.runs(list_agents).add_common(command);
  takes_name(group.add("remove", "Remove an agent", "trimus agent remove fixer"), remove_agent,
             "The agent's name");

  command = group.add("publish", "Let peers and other A2A callers run an agent, as a skill",
                      "trimus agent publish fixer --description 'Fixes a failing test'");
  PublishFlags& flags = takes_name(command, publish_agent, "The agent's name, which is the skill's too");
  command.option("--description", "TEXT", flags.description, "What the agent card says that it does");
  command.flag("--public", flags.is_public,
               "Show it on the card that anybody can read. Running it still needs a credential");
  takes_name(group.add("unpublish", "Take no more A2A messages for an agent", "trimus agent unpublish fixer"),
             unpublish_agent, "The agent's name");
}

}  // namespace

void add_preset_flags(const Subcommand& command, TaskFlags& flags) {
  command.option("--adapter", "NAME", flags.adapter, "One of " + join(adapter_names(), ", "));
  command.option("--model", "NAME", flags.model, "The model that an agent CLI uses");
  command.option("--image", "IMAGE", flags.image,
                 "Run in a container of this image, with the docker adapter");
  command.repeated(
      "--tag", "TAG", flags.tags,
      "Run only on a worker with this tag: NAME, KEY=VALUE or KEY=*; with ! in front, only without it");
  command.option("--gpus", "N", flags.gpus, "Give it this many GPUs of its own");
  command.repeated("--volume", "NAME", flags.volumes, "Give it this volume, on a worker that has it");
  command.repeated("--env", "NAME[=VALUE]", flags.env, "Set a variable; without a value, pass on your own");
  command.repeated("--secret", "NAME", flags.secrets, "Give it this secret of the company, as a variable");
  command.repeated("--set", "FIELD=VALUE", flags.settings, "Set any field, as in adapter_config.memory=2g");
}

void add_preset_commands(const Subcommand& root, const CommandLine& invocation) {
  add_agent_commands(root.add_group("agent", "Manage named presets for tasks", "trimus agent list"),
                     invocation);
  add_secret_commands(
      root.add_group("secret", "Manage encrypted values for runs", "trimus secret set NPM_TOKEN"));
}

}  // namespace trimus::cli
