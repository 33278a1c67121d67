#include "shared/model/task_spec.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "shared/json/json_of.h"
#include "shared/model/secrets.h"
#include "shared/text/strings.h"

namespace trimus {
namespace {

constexpr std::chrono::seconds kLongestTimeout = std::chrono::days(365);
constexpr std::size_t kMaxSecrets = 64;
constexpr std::size_t kMaxVolumes = 16;

std::vector<std::string> read_argv(const Field& field) {
  if (field.json().is_string()) {
    field.fail(R"(expected an array of arguments; for a shell line write ["sh", "-c", "..."])");
  }
  std::vector<std::string> argv;
  for (const Field& item : field.items()) argv.push_back(item.c_string());
  if (!argv.empty() && argv[0].empty()) field.fail("the program's name is empty");
  return argv;
}

bool is_identifier(std::string_view name) {
  return !name.empty() && name.size() <= 256 &&
         to_lower(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == name.npos;
}

bool is_set_by_trimus(std::string_view name) {
  return name == "TRIMUS_AGENT_ID" || name == "TRIMUS_RUN_ID" || name == "TRIMUS_TASK_ID" ||
         name == "TRIMUS_COMPANY_ID" || name == "TRIMUS_OUTBOX" || name == "TRIMUS_TURN" ||
         name.starts_with("TRIMUS_ISSUE_");
}

Environment read_env(const Field& object) {
  Environment env;
  for (const auto& [name, value] : object.entries()) {
    if (!is_identifier(name) || (name[0] >= '0' && name[0] <= '9')) {
      value.fail("not a variable's name; use letters, digits and _, and no digit first");
    }
    if (is_set_by_trimus(name)) value.fail("Trimus sets this variable itself; use another name");
    env.emplace(name, value.c_string());
  }
  return env;
}

std::map<std::string, std::string> read_issue(const Field& object) {
  std::map<std::string, std::string> issue;
  for (const auto& [written, value] : object.entries()) {
    std::string key = to_lower(trim(written));
    std::ranges::replace_if(key, [](char c) { return c == '-' || c == ' ' || c == '.'; }, '_');
    if (!is_identifier(key)) value.fail("this key becomes a variable's name; use letters, digits and _");
    if (!issue.emplace(key, value.c_string()).second) {
      value.fail("another key also becomes TRIMUS_ISSUE_" + to_upper(key) + "; keep one");
    }
  }
  return issue;
}

Adapter read_adapter(const Field& task) {
  if (const auto named = task.find("adapter")) return named->parsed(parse_adapter);
  const Field config = task.section("adapter_config");
  if (config.find("image")) return Adapter::docker;
  if (config.find("endpoint_url")) return Adapter::lambda;
  if (config.find("peer") || config.find("skill")) return Adapter::remote;
  return !config.find("command") && task.find("prompt") ? Adapter::remote : Adapter::sandbox;
}

AdapterConfig read_config(const Field& object, Adapter adapter) {
  std::vector<std::string_view> keys{"command",    "setup",    "env",      "memory",      "cpus",
                                     "pids_limit", "tmp_size", "shm_size", "image",       "network",
                                     "writable",   "peer",     "skill",    "cache_setup", "check"};
  keys.insert(keys.end(), EndpointSpec::kKeys.begin(), EndpointSpec::kKeys.end());
  keys.insert(keys.end(), AgentOptions::kKeys.begin(), AgentOptions::kKeys.end());
  object.allow_only(keys);
  AdapterConfig config{.env = read_env(object.section("env")),
                       .limits = ResourceLimits::read(object),
                       .agent = AgentOptions::read(object)};
  if (const auto command = object.find("command")) config.command = read_argv(*command);
  if (const auto setup = object.find("setup")) config.setup = read_argv(*setup);
  if (const auto patterns = object.find("cache_setup")) {
    config.cache_setup = read_path_patterns(*patterns);
    if (!config.cache_setup.empty() && config.setup.empty()) patterns->fail("needs a `setup` to cache");
  }
  if (const auto check = object.find("check")) config.check = read_argv(*check);
  if (adapter == Adapter::docker) config.container = ContainerSpec::read(object);
  if (const auto image = object.find("image"); image && isolation_of(adapter) == Adapter::sandbox)
    config.image = image->parsed(parse_image);
  if (adapter == Adapter::lambda) config.endpoint = EndpointSpec::read(object);
  if (const auto peer = object.find("peer")) config.peer = peer->parsed(parse_peer_name);
  if (const auto skill = object.find("skill")) config.skill = skill->parsed(parse_skill);
  return config;
}

template <class Keys>
void refuse(const Field& config, const Keys& keys, std::string_view why) {
  for (const std::string_view key : keys) {
    if (const auto setting = config.find(key)) setting->fail(why);
  }
}

void check_fits_lambda(const TaskSpec& spec) {
  std::optional<std::string> field = spec.field_for_workers();
  if (spec.workspace) field = spec.artifacts.empty() ? "workspace" : "artifacts";
  if (!field) return;
  throw InvalidInput(
      *field + ": the lambda adapter only makes an HTTP call, so it cannot honour this; " +
      (*field == "secrets" ? "name the one secret in adapter_config.auth_header" : "leave it out"));
}

void check_fits_peer(const TaskSpec& spec) {
  if (const auto field = spec.field_for_workers()) {
    throw InvalidInput(*field + ": a peer runs the task with its own agent, settings and secrets; " +
                       (*field == "workspace.git" ? "send a directory with --workspace" : "leave this out"));
  }
  // A skill may be a fixed command, which needs no words.
  if (trim(spec.prompt).empty() && !spec.config.skill && !spec.workspace)
    throw InvalidInput("prompt: say what the peer should do, or name its skill with --agent");
}

// A setting that an adapter cannot honour is refused, never ignored.
void check_fits_adapter(const TaskSpec& spec, const Field& config) {
  const bool has_command = !spec.config.command.empty();
  if (!spec.attachments.empty() && !cli_of(spec.adapter) && (spec.adapter != Adapter::remote || has_command))
    throw InvalidInput(
        "attachments: only an agent CLI is shown pictures; give a command its files with --workspace");
  if (spec.adapter != Adapter::docker) {
    refuse(config, std::array{"network", "writable"}, "only the docker adapter has this setting");
    if (!spec.config.image)
      refuse(config, std::array{"image"},
             "only the docker adapter and the sandbox adapters have this setting");
  }
  if (spec.adapter != Adapter::remote)
    refuse(config, std::array{"peer", "skill"}, "only the remote adapter has this setting");
  if (spec.adapter == Adapter::lambda) return check_fits_lambda(spec);
  refuse(config, std::array{"timeout_seconds"},
         "only the lambda adapter has this setting; a task's own timeout_seconds goes beside adapter_config");
  refuse(config, EndpointSpec::kKeys, "only the lambda adapter has this setting");
  if (spec.is_for_peer()) return check_fits_peer(spec);
  if (isolation_of(spec.adapter) == Adapter::local) {
    refuse(config, std::array{"tmp_size", "shm_size"},
           "a local run shares the host's; use a sandbox adapter");
  }
  if (cli_of(spec.adapter) || (spec.adapter == Adapter::remote && !has_command)) {
    if (has_command)
      config.at("command").fail("the worker starts the agent's CLI; to run something first, use `setup`");
    if (trim(spec.prompt).empty()) throw InvalidInput("prompt: an agent needs one; say what it should do");
    return;
  }
  refuse(config, AgentOptions::kKeys, "only the adapters of agent CLIs have this setting");
  if (!has_command && spec.adapter != Adapter::docker) {
    throw InvalidInput(config.path() +
                       R"(.command: give the program and its arguments, as in ["echo", "hi"])");
  }
}

std::set<std::string> read_secrets(const Field& field, const Environment& env) {
  std::set<std::string> names;
  for (const std::string& word : field.words()) {
    const std::string name = field.blamed([&] { return parse_secret_name(word); });
    if (env.contains(name)) field.fail(name + " is also in adapter_config.env; keep one");
    names.insert(name);
    if (names.size() > kMaxSecrets) field.fail(fmt::format("more than the limit of {} secrets", kMaxSecrets));
  }
  return names;
}

void read_inputs_and_outputs(const Field& object, TaskSpec& spec) {
  if (const auto secrets = object.find("secrets")) spec.secrets = read_secrets(*secrets, spec.config.env);
  if (const auto artifacts = object.find("artifacts")) spec.artifacts = read_path_patterns(*artifacts);
  if (object.find("workspace") || !spec.artifacts.empty())
    spec.workspace = WorkspaceSpec::read(object.section("workspace"));
  if (const auto earlier = object.find("continues")) {
    spec.continues = {earlier->at("conversation").parsed(RunId::parse),
                      earlier->at("previous").parsed(RunId::parse),
                      earlier->at("worker").parsed(WorkerId::parse)};
    if (const auto adds = earlier->find("adds_files")) spec.continues->adds_files = adds->boolean();
  }
  if (const auto interactive = object.find("interactive")) spec.interactive = interactive->boolean();
}

std::vector<std::string> read_via(const Field& field) {
  std::vector<std::string> via;
  for (const Field& instance : field.items()) {
    via.push_back(instance.c_string());
    if (via.back().empty() || via.back().size() > 256) instance.fail("must be 1 to 256 bytes");
    if (via.size() > kMaxDelegations)
      field.fail(fmt::format("more than the limit of {} delegations", kMaxDelegations));
  }
  return via;
}

std::chrono::seconds read_timeout(const Field& field) {
  const std::chrono::seconds timeout = field.duration();
  if (timeout.count() < 1 || timeout > kLongestTimeout) field.fail("must be from 1 s to 365 days");
  return timeout;
}

void read_routing(const Field& object, TaskSpec& spec) {
  if (const auto tags = object.find("tags")) spec.tags = read_wanted_tags(*tags);
  if (const auto gpus = object.find("gpus")) spec.gpus = static_cast<int>(gpus->integer(0, kMaxGpus));
  if (const auto timeout = object.find("queue_timeout_seconds")) spec.queue_timeout = read_timeout(*timeout);
  if (const auto volumes = object.find("volumes")) {
    for (const std::string& word : volumes->words()) {
      spec.volumes.insert(volumes->blamed([&] { return parse_volume_name(word); }));
      if (spec.volumes.size() > kMaxVolumes)
        volumes->fail(fmt::format("more than the limit of {} volumes", kMaxVolumes));
    }
  }
}

std::string parse_name(std::string_view text, std::string_view whose) {
  try {
    return CompanyId::parse(text).str();
  } catch (const InvalidInput&) {
    throw InvalidInput(
        fmt::format("{} is not {} name; use up to 63 letters, digits, - and _", quote(text), whose));
  }
}

Json without_prompt(const TaskSpec& spec) {
  Json config = spec.config.limits.to_json();
  config.update(spec.config.agent.to_json());
  if (spec.config.container) config.update(spec.config.container->to_json());
  if (spec.config.image) config["image"] = *spec.config.image;
  if (spec.config.endpoint) config.update(spec.config.endpoint->to_json());
  if (spec.config.peer) config["peer"] = *spec.config.peer;
  if (spec.config.skill) config["skill"] = *spec.config.skill;
  if (!spec.config.command.empty()) config["command"] = spec.config.command;
  if (!spec.config.setup.empty()) config["setup"] = spec.config.setup;
  if (!spec.config.cache_setup.empty()) config["cache_setup"] = spec.config.cache_setup;
  if (!spec.config.check.empty()) config["check"] = spec.config.check;
  if (!spec.config.env.empty()) config["env"] = spec.config.env;
  Json json = {{"adapter", to_string(spec.adapter)},
               {"adapter_config", std::move(config)},
               {"tags", spec.tags},
               {"priority", spec.priority},
               {"timeout_seconds", spec.timeout.count()},
               {"max_attempts", spec.max_attempts}};
  if (spec.idempotency_key) json["idempotency_key"] = *spec.idempotency_key;
  if (!spec.issue.empty()) json["issue"] = spec.issue;
  if (spec.gpus > 0) json["gpus"] = spec.gpus;
  if (!spec.volumes.empty()) json["volumes"] = spec.volumes;
  if (spec.queue_timeout) json["queue_timeout_seconds"] = spec.queue_timeout->count();
  if (spec.agent) json["agent"] = *spec.agent;
  if (!spec.secrets.empty()) json["secrets"] = spec.secrets;
  if (spec.workspace) json["workspace"] = spec.workspace->to_json();
  if (!spec.artifacts.empty()) json["artifacts"] = spec.artifacts;
  if (!spec.via.empty()) json["via"] = spec.via;
  if (const auto& earlier = spec.continues) {
    json["continues"] = {{"conversation", earlier->conversation.str()},
                         {"previous", earlier->previous.str()},
                         {"worker", earlier->worker.str()}};
    if (earlier->adds_files) json["continues"]["adds_files"] = true;
  }
  if (spec.interactive) json["interactive"] = true;
  return json;
}

}  // namespace

std::string parse_agent_name(std::string_view text) { return parse_name(text, "an agent's"); }

std::string parse_volume_name(std::string_view text) { return parse_name(text, "a volume's"); }

std::string parse_peer_name(std::string_view text) { return parse_name(text, "a peer's"); }

std::string parse_skill(std::string_view text) {
  std::string skill(trim(text));
  if (skill.empty() || skill.size() > 256 || printable(skill) != skill)
    throw InvalidInput(quote(text) + " is not a skill's id; `trimus peer list` shows each peer's");
  return skill;
}

std::optional<std::string> TaskSpec::field_for_workers() const {
  const std::pair<const char*, bool> fields[] = {{"adapter_config.command", !config.command.empty()},
                                                 {"adapter_config.setup", !config.setup.empty()},
                                                 {"adapter_config.check", !config.check.empty()},
                                                 {"adapter_config.env", !config.env.empty()},
                                                 {"secrets", !secrets.empty()},
                                                 {"workspace.git", workspace && workspace->git},
                                                 {"attachments", !attachments.empty()},
                                                 {"gpus", gpus > 0},
                                                 {"volumes", !volumes.empty()}};
  for (const auto& [name, is_set] : fields) {
    if (is_set) return name;
  }
  for (const Json& settings : {config.limits.to_json(), config.agent.to_json()}) {
    if (!settings.empty()) return "adapter_config." + settings.begin().key();
  }
  return std::nullopt;
}

TaskSpec TaskSpec::read(const Field& object) {
  for (const char* key : {"command", "setup", "cache_setup", "check", "env", "memory", "cpus", "image",
                          "network", "model", "peer", "skill", "endpoint_url"}) {
    if (const auto misplaced = object.find(key))
      misplaced->fail("unknown key here; it belongs in adapter_config");
  }
  for (const char* key : {"prompt", "tags", "secrets", "priority", "max_attempts", "artifacts", "gpus"}) {
    if (const auto misplaced = object.section("adapter_config").find(key))
      misplaced->fail(
          "unknown key here; it belongs at the top level, which in TOML is above every [section]");
  }
  object.allow_only({"adapter",
                     "adapter_config",
                     "prompt",
                     "tags",
                     "priority",
                     "timeout_seconds",
                     "max_attempts",
                     "idempotency_key",
                     "issue",
                     "agent",
                     "secrets",
                     "workspace",
                     "artifacts",
                     "continues",
                     "gpus",
                     "volumes",
                     "queue_timeout_seconds",
                     "via",
                     "interactive",
                     "attachments"});
  TaskSpec spec;
  spec.adapter = read_adapter(object);
  spec.config = read_config(object.section("adapter_config"), spec.adapter);
  spec.issue = read_issue(object.section("issue"));
  if (const auto prompt = object.find("prompt")) spec.prompt = prompt->text();
  if (const auto pictures = object.find("attachments")) spec.attachments = Picture::read_list(*pictures);
  read_routing(object, spec);
  if (const auto priority = object.find("priority")) {
    spec.priority = static_cast<int>(priority->integer(-1'000'000, 1'000'000));
  }
  if (const auto timeout = object.find("timeout_seconds")) spec.timeout = read_timeout(*timeout);
  if (const auto attempts = object.find("max_attempts"))
    spec.max_attempts = static_cast<int>(attempts->integer(1, 100));
  if (const auto key = object.find("idempotency_key")) {
    spec.idempotency_key = key->c_string();
    if (spec.idempotency_key->empty() || spec.idempotency_key->size() > 256)
      key->fail("must be 1 to 256 bytes");
  }
  if (const auto agent = object.find("agent")) spec.agent = agent->parsed(parse_agent_name);
  if (const auto via = object.find("via")) spec.via = read_via(*via);
  read_inputs_and_outputs(object, spec);
  check_fits_adapter(spec, object.section("adapter_config"));
  return spec;
}

Json TaskSpec::to_json() const {
  Json json = without_prompt(*this);
  if (!prompt.empty()) json["prompt"] = prompt;
  if (!attachments.empty()) json["attachments"] = json_of(attachments);
  return json;
}

TaskSpec TaskSpec::resolved_to(Adapter chosen) const {
  Json json = to_json();
  json["adapter"] = to_string(chosen);
  return read(Field(json));
}

void TaskSpec::check_size(const TaskSizeLimits& limits) const {
  const auto check = [](std::string_view field, std::size_t size, std::size_t limit,
                        const char* setting = "value_size") {
    if (size <= limit) return;
    throw InvalidInput(fmt::format("{}: {} bytes is over the limit of {} (the coordinator's limits.{})",
                                   field, size, format_size(limit), setting));
  };
  std::size_t prompt_size = prompt.size();
  for (const Picture& picture : attachments) prompt_size += picture.base64.size();
  check(attachments.empty() ? "prompt" : "prompt and attachments", prompt_size, limits.prompt_bytes,
        "prompt_size");
  for (const auto& [name, argv] : {std::pair("command", &config.command), std::pair("setup", &config.setup),
                                   std::pair("check", &config.check)}) {
    for (std::size_t i = 0; i < argv->size(); ++i) {
      check(fmt::format("adapter_config.{}[{}]", name, i), (*argv)[i].size(), limits.value_bytes);
    }
  }
  for (const auto& [name, value] : config.env)
    check("adapter_config.env." + name, value.size(), limits.value_bytes);
  for (const auto& [key, value] : issue) check("issue." + key, value.size(), limits.value_bytes);
  check("adapter_config, issue and the other fields but prompt", to_text(without_prompt(*this)).size(),
        limits.task_bytes, "task_size");
}

}  // namespace trimus
