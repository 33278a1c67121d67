#include <nlohmann/json.hpp>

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

std::string read_secret_value(const std::string& name) {
  std::string value(without_bom(read_hidden_input("Value of " + name + ": ")));
  if (value.ends_with('\n')) value.erase(value.size() - (value.ends_with("\r\n") ? 2 : 1));
  if (value.empty())
    throw InvalidInput("there was no value on stdin. Pass it as in: trimus secret set " + name + " < FILE");
  if (!is_utf8(value))
    throw InvalidInput("the value is not UTF-8 text. Convert it to UTF-8, or encode it as base64");
  // They may be meant, but in a value of one line they are more often left by an editor.
  if (const std::string_view bare = trim(value); bare != value && bare.find('\n') == bare.npos)
    say("the value starts or ends with spaces or line ends, which are kept as part of it");
  return value;
}

void set_secret(Context& context) {
  constexpr std::size_t kShortestRedacted = 4;
  if (context.has("EXTRA") || context.text("NAME").find('=') != std::string::npos) {
    throw InvalidInput(
        "the value goes on stdin, which keeps it out of the process list and the shell's history. Run: "
        "trimus secret set NAME");
  }
  const std::string name = parse_secret_name(context.text("NAME"));
  const std::string path =
      context.api().company_path("/secrets");  // May fail, so it comes before the prompt.
  const std::string value = read_secret_value(name);
  Json request{{"name", name}, {"value", value}, {"any_task", context.has("--any-task")}};
  if (context.has("--allow-in-files")) request["allow_in_files"] = true;
  if (context.has("--allow-push")) request["allow_push"] = true;
  const Json secret = context.post(path, request);
  if (context.has("--allow-in-files"))
    say("patches and artifacts may hold it, and everyone in the company can read those; an agent's model may "
        "see it too");
  if (trim(value).size() < kShortestRedacted) say("the value is too short to be redacted from logs");
  context.print_row(secret, {name + (context.has("--any-task")
                                         ? " is set; every member can use it, and so read it"
                                         : " is set, for admins' tasks and the agents that hold it")});
}

void list_secrets(Context& context) {
  context.print_table(
      context.list("secrets"),
      {"name", "any_task", {"IN FILES", "allow_in_files"}, {"PUSH", "allow_push"}, "updated_at", "agents"},
      "no secrets that you can name. An admin makes one with: trimus secret set NAME");
}

void remove_secret(Context& context) {
  const std::string name = parse_secret_name(context.text("NAME"));
  const Json secret = context.remove_if_present("secrets", name);
  if (const std::string agents = text_at(secret, "agents"); !agents.empty())
    say("these agents hold it, and take no task until it is set again or taken from them: " + agents);
  context.print_row(secret, {name, "removed"});
}

std::string agent_path(const Context& context) { return "agents/" + parse_agent_name(context.text("NAME")); }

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
Json requested_agent(const Context& context, Json base) {
  refuse_stray_words(context, "an agent's file");
  for (const std::string& path : context.all("--unset")) {
    const Json before = base;
    unset_field(base, trim(path));
    if (base == before) say("--unset: the agent has no " + quote(path));
  }
  Json agent = apply_flags(context, current_environment(), std::move(base));
  // What a failed export leaves would otherwise make an agent with no settings, or wipe one.
  if (const auto file = context.find("--file"); file && agent.empty())
    throw InvalidInput(quote(*file) + " has no settings. Give at least the adapter");
  // So that what `agent show --json` prints can be given back.
  for (const char* key : {"name", "effective", "published", "created_at", "updated_at"}) agent.erase(key);
  return agent;
}

void print_agent(const Context& context, const Json& agent) {
  context.print_text(agent, format_agent(agent, wall_now()));
}

void create_agent(Context& context) {
  Json request = requested_agent(context, Json::object());
  request["name"] = parse_agent_name(context.text("NAME"));
  print_agent(context, context.post("agents", request));
}

void update_agent(Context& context) {
  if (context.has("--file") && context.has("--unset"))
    throw InvalidInput("a file replaces the whole agent, so there is nothing for --unset to take out");
  const std::string path = agent_path(context);
  print_agent(context, context.post(path, requested_agent(context, context.get(path))));
}

void show_agent(Context& context) { print_agent(context, context.get(agent_path(context))); }

void list_agents(Context& context) {
  context.print_table(
      context.list("agents"),
      {"name",
       "adapter",
       {"MODEL", "adapter_config.model"},
       "updated_at",
       {"PUBLISHED", "published.card"},
       "tags",
       "secrets"},
      "no agents. An admin makes one with: trimus agent create NAME --adapter claude_sandbox");
}

void remove_agent(Context& context) {
  const Json agent = context.remove_if_present("agents", parse_agent_name(context.text("NAME")));
  context.print_row(agent, {text_at(agent, "name"), "removed"});
}

void publish_agent(Context& context) {
  Json request{{"public", context.has("--public")}};
  if (const auto description = context.find("--description")) request["description"] = *description;
  print_agent(context, context.post(agent_path(context) + "/publish", request));
}

void unpublish_agent(Context& context) {
  print_agent(context, context.post(agent_path(context) + "/unpublish"));
}

Subcommands agent_commands() {
  const Options one{{"NAME", "The agent's name"}, kCompany, kJson};
  const auto settings = concat<Options>(
      {{{"NAME", "Lowercase letters, digits, - and _"},
        kCompany,
        kJson,
        {"COMMAND...", "A fixed program and its arguments, after --"},
        {"-f,--file AGENT", "All its settings in JSON or TOML, or - for stdin. Flags override it"}},
       preset_options()});
  return {command("create", "Make an agent, unless the same one exists",
                  "trimus agent create fixer --adapter claude_sandbox --secret ANTHROPIC_API_KEY",
                  create_agent, settings),
          command("update", "Change the given settings of an agent, or all of them from a file",
                  "trimus agent update fixer --model opus --unset secrets.NPM_TOKEN", update_agent,
                  concat<Options>({settings,
                                   {{"--unset FIELD...",
                                     "Take out a field, or a word of a list, as in secrets.NPM_TOKEN"}}})),
          command("show", "Show an agent", "trimus agent show fixer", show_agent, one),
          command("list", "List agents", "trimus agent list --json", list_agents, {kCompany, kJson}),
          command("remove", "Remove an agent", "trimus agent remove fixer", remove_agent, one),
          command("publish", "Let peers and other A2A callers run an agent, as a skill",
                  "trimus agent publish fixer --description 'Fixes a failing test'", publish_agent,
                  {{"NAME", "The agent's name, which is the skill's too"},
                   kCompany,
                   kJson,
                   {"--description TEXT", "What the agent card says that it does"},
                   {"--public",
                    "Show it on the card that anybody can read. Running it still needs a credential"}}),
          command("unpublish", "Take no more A2A messages for an agent", "trimus agent unpublish fixer",
                  unpublish_agent, one)};
}

}  // namespace

Options preset_options() {
  return {
      {"--adapter NAME", "One of " + join(adapter_names(), ", ")},
      {"--model NAME", "The model that an agent CLI uses"},
      {"--project-config",
       "Let a sandboxed agent CLI load the repository's skills, hooks, MCP servers and the like"},
      {"--json-schema FILE|JSON", "Have an agent CLI answer in this shape, as the result's data"},
      {"--image IMAGE", "Run on this image: in a container, or in the sandbox that --adapter names"},
      {"--tag TAG...",
       "Run only on a worker with this tag: NAME, KEY=VALUE or KEY=*; with ! in front, only without it"},
      {"--gpus N", "Give it this many GPUs of its own"},
      {"--volume NAME...", "Give it this volume, on a worker that has it"},
      {"--env NAME[=VALUE]...", "Set a variable; without a value, pass on your own"},
      {"--secret NAME...", "Give it this secret of the company, as a variable"},
      {"--setup COMMAND", "Run this shell command first, as in 'npm ci'"},
      {"--cache-setup GLOB...", "Run the setup once for each content of these files, and keep what it left"},
      {"--check COMMAND", "Run this shell command last; the task fails unless it succeeds"},
      {"--set FIELD=VALUE...", "Set any field, as in adapter_config.memory=2g"}};
}

Subcommands preset_commands() {
  const Subcommands secrets{
      command("set", "Store a value from stdin, or replace it",
              "trimus secret set ANTHROPIC_API_KEY < key.txt", set_secret,
              {{"NAME", "The variable that will carry it"},
               kCompany,
               kJson,
               {"EXTRA...", "Refused: the value is never an argument"},
               {"--any-task", "Let every member use it, and so read it"},
               {"--allow-in-files",
                "Let patches and artifacts carry it out of a run, and an agent's model read it"},
               {"--allow-push", "Let a task that clones with it use --push"}}),
      command("list", "List secrets, never their values", "trimus secret list --json", list_secrets,
              {kCompany, kJson}),
      command("remove", "Remove a secret", "trimus secret remove NPM_TOKEN", remove_secret,
              {{"NAME", "The secret's name"}, kCompany, kJson})};
  return {group("agent", "Manage named presets for tasks", "trimus agent list", agent_commands()),
          group("secret", "Manage encrypted values for runs", "trimus secret set NPM_TOKEN", secrets)};
}

}  // namespace trimus::cli
