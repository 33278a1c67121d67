#include "coordinator/tasks/drafts.h"

#include <fmt/core.h>

#include <array>
#include <nlohmann/json.hpp>

#include "coordinator/model/refusals.h"
#include "coordinator/store/agents.h"
#include "coordinator/tasks/grants.h"
#include "coordinator/tasks/workspace_files.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::coordinator {
namespace {

constexpr std::array kFixedByAgent{"adapter", "adapter_config", "secrets"};
constexpr std::array kDefaultedByAgent{"gpus", "volumes"};
// Unless its agent has a max_timeout_seconds.
constexpr std::chrono::seconds kLongestTimeoutOfCaller = std::chrono::days(1);

void require_agent_of_token(const Token& token, const std::optional<std::string>& agent) {
  if (token.agents.empty() || (agent && token.agents.contains(*agent))) return;
  throw forbidden(fmt::format("agent: this token can run only the tasks of these agents: {}; use --agent",
                              join({token.agents.begin(), token.agents.end()}, ", ")));
}

// For an agent that does not accept workspaces. An admin who retries a member's task lends it nothing.
void refuse_members_files(Store& store, const Draft& draft) {
  const TaskSpec& spec = draft.spec;
  const bool has_source = spec.workspace && spec.workspace->has_source();
  if (!has_source && spec.artifacts.empty()) return;
  if (store.read(
          [&](Snapshot& db) { return is_admin(db, draft.submitted_by) && is_admin(db, draft.author); }))
    return;
  throw forbidden(
      fmt::format("{0}: accepts_workspaces is false for the agent {1}, so a member's task can have no "
                  "workspace source or artifacts; submit one without them, or ask an admin for "
                  "`trimus agent update {1} --set accepts_workspaces=true`",
                  has_source ? "workspace" : "artifacts", spec.agent.value()));
}

// A token that is limited to agents has only what those agents have.
void require_devices_of_agent(const TaskSpec& spec, const Json& definition) {
  const auto refuse = [&](std::string_view field, const std::string& what) {
    throw forbidden(
        fmt::format("{}: this token can have only what its agent has, and the agent {} has {}; submit a task "
                    "without it, or ask an admin to change the agent",
                    field, spec.agent.value(), what));
  };
  if (const int gpus = definition.value("gpus", 0); spec.gpus > gpus)
    refuse("gpus", fmt::format("{} GPUs", gpus));
  const auto volumes = definition.value("volumes", std::set<std::string>());
  for (const std::string& name : spec.volumes) {
    if (!volumes.contains(name)) refuse("volumes", "no volume " + name);
  }
}

// A timeout that the submitter has just chosen is refused. The default, an earlier turn's, and a caller's,
// who cannot look the cap up, are shortened.
void cap_timeout(TaskSpec& spec, const Json& definition, bool is_chosen) {
  const auto field = Field(definition).find("max_timeout_seconds");
  if (!field || spec.timeout <= field->duration()) return;
  if (is_chosen) {
    throw forbidden(fmt::format("timeout_seconds: the agent {} allows at most {} (its max_timeout_seconds)",
                                spec.agent.value(), format_duration(field->duration())));
  }
  spec.timeout = field->duration();
}

// For a request that names no agent.
void refuse_own_endpoint(const Field& request) {
  const auto adapter = request.find("adapter");
  if (adapter ? adapter->parsed(parse_adapter) != Adapter::lambda
              : !request.section("adapter_config").find("endpoint_url"))
    return;
  throw forbidden(
      "adapter: a lambda task takes its endpoint from an agent; use --agent, once an admin has made one with "
      "`trimus agent create NAME --adapter lambda --set adapter_config.endpoint_url=URL`");
}

// Reads a task's JSON, with what its agent defines put in.
Draft draft_from(Store& store, const CompanyId& company, const Token& submitter, const TokenId& author,
                 Json task, bool chose_timeout) {
  std::optional<std::string> name;
  if (const auto field = Field(task).find("agent")) name = field->parsed(parse_agent_name);
  require_agent_of_token(submitter, name);
  if (!name) refuse_own_endpoint(Field(task));
  const bool is_caller = submitter.role == Role::caller;

  TagSet agent_tags;
  std::vector<std::string> agent_defaults;
  Json definition;
  if (name) {
    definition =
        parse_json(store.read([&](Snapshot& db) { return existing_agent(db, company, *name); }).definition);
    for (const char* key : kFixedByAgent) task[key] = definition.at(key);
    for (const char* key : kDefaultedByAgent) {
      // A caller chooses neither, so an earlier turn's were the agent's, and give way to today's.
      if (is_caller) task.erase(key);
      if (Field(task).find(key) || !definition.contains(key)) continue;
      task[key] = definition.at(key);
      agent_defaults.emplace_back(key);
    }
    const auto own_tags = Field(task).find("tags");
    TagSet tags = own_tags ? read_wanted_tags(*own_tags) : TagSet{};
    for (const std::string& tag : read_wanted_tags(Field(definition).at("tags"))) {
      if (tags.insert(tag).second) agent_tags.insert(tag);
    }
    task["tags"] = tags;
  }

  Draft draft{TaskSpec::read(Field(task)), submitter.id, author, std::move(agent_tags)};
  draft.agent_defaults = std::move(agent_defaults);
  if (name) {
    if (!accepts_workspaces(definition)) refuse_members_files(store, draft);
    if (!submitter.agents.empty()) require_devices_of_agent(draft.spec, definition);
    cap_timeout(draft.spec, definition, chose_timeout && !is_caller);
    if (is_caller && !Field(definition).find("max_timeout_seconds"))
      draft.spec.timeout = std::min(draft.spec.timeout, kLongestTimeoutOfCaller);
  }
  AdapterConfig& config = draft.spec.config;
  if (config.container && config.container->writable && !name && submitter.role < Role::admin) {
    throw forbidden(
        "adapter_config.writable: only an admin or an agent can ask for a writable root; write under /tmp");
  }
  return draft;
}

// Puts the source of the task that `from` names into the request's workspace.
std::vector<StoredFile> resolve_from(Store& store, const CompanyId& company, const Token& submitter,
                                     Json& request) {
  const Field workspace = Field(request).section("workspace");
  const auto from = workspace.find("from");
  if (!from) return {};
  for (const auto& [key, value] : workspace.entries()) {
    if (key != "from" && key != "push" && !value.json().is_null())
      value.fail("workspace.from takes this from the task that it names; leave one of the two out");
  }
  InheritedWorkspace inherited = store.read(
      [&](Snapshot& db) { return inherit_workspace(db, company, submitter, from->parsed(TaskId::parse)); });
  request["workspace"].update(inherited.spec.to_json());
  return std::move(inherited.files);
}

// A stored task as it could be asked for again.
Json request_of(Store& store, const Task& task) {
  TaskContent content =
      store.read([&](Snapshot& db) { return load_content(db, existing_task(db, task.company, task.id)); });
  Json request = parse_json(content.spec);
  content.move_prompt_to(request);
  request.erase("idempotency_key");
  // Having had none is a choice too, which its agent's defaults must not replace.
  request.emplace("gpus", 0);
  request.emplace("volumes", Json::array());
  TagSet own_tags = task.tags;
  for (const std::string& tag : task.agent_tags) own_tags.erase(tag);
  request["tags"] = own_tags;
  return request;
}

// A retry of another's task is not one's own: its prompt and variables are still the other's.
void require_own_conversation(const Task& task, const Token& token) {
  if (token.role >= Role::admin || (task.submitted_by == token.id && task.author == token.id)) return;
  throw forbidden("a member can continue only its own conversations; ask whoever began it, or an admin");
}

// What a member cannot see of another's task, it cannot use either. An agent's `env` is every member's to
// use.
void require_no_hidden_values(const Draft& draft, const Token& token) {
  if (token.role >= Role::admin || token.id == draft.author || !has_hidden_values(draft.spec)) return;
  throw forbidden(
      "this task has `env` values, uploaded files or a prompt that you cannot see, so only its author and "
      "admins can retry it; ask one of them, or submit a task of your own");
}

void require_ended(const Task& task) {
  if (has_ended(task.status.state)) return;
  throw conflict(fmt::format("task {} is still {}; wait for it to end, or cancel it", task.id.str(),
                             to_string(task.status.state)));
}

bool is_resumable(const Task& task) { return task.result && task.result->resumable; }

void require_resumable(const Task& task) {
  if (is_resumable(task)) return;
  if (!task.runs_agent_cli && !task.reply_to && task.status.state == State::succeeded) {
    throw conflict(
        fmt::format("task {} ran a command that asked nothing, and no conversation was kept; `trimus retry` "
                    "runs it again",
                    task.id.str()));
  }
  const std::string why = task.status.failure ? " (" + task.status.failure->reason + ")" : "";
  throw conflict(fmt::format(
      "task {} left no conversation to continue{}; {}", task.id.str(), why,
      task.reply_to ? "reply to the turn before it, task " + task.reply_to->str() : "start a new task"));
}

void check_added_files(const Field& workspace, const Field& earlier) {
  workspace.allow_only({"upload"});
  if (!workspace.find("upload")) workspace.fail("name the `upload` that holds the files to add");
  if (!earlier.find("workspace") && !earlier.find("interactive"))
    workspace.fail("this conversation began without a workspace, so it can take no files; start a new task");
  if (earlier.section("workspace").find("push"))
    workspace.fail("this conversation pushes its commits, so it can take no files; start a new task");
}

// Makes the draft the next turn after `earlier`, or another try at that task's own turn.
void fit_to_conversation(Store& store, Draft& draft, const Task& earlier) {
  if (draft.spec.adapter != earlier.adapter || runs_agent_cli(draft.spec) != earlier.runs_agent_cli) {
    throw conflict(fmt::format("the agent {} has been given another adapter since task {}; start a new task",
                               draft.spec.agent.value_or(""), earlier.id.str()));
  }
  // On resuming, both CLIs keep the first turn's instructions and ignore any others.
  const Json spec = parse_json(store.read([&](Snapshot& db) { return load_spec(db, earlier); }));
  if (draft.spec.config.agent.instructions !=
      AgentOptions::read(Field(spec).section("adapter_config")).instructions) {
    throw conflict(
        fmt::format("the agent {} has been given other instructions since task {}, and a conversation keeps "
                    "its first; start a new task",
                    draft.spec.agent.value_or(""), earlier.id.str()));
  }
  draft.spec.config.setup.clear();
  draft.spec.config.cache_setup.clear();
  // A failed attempt may still have moved the conversation on, which a second could not follow.
  draft.spec.max_attempts = 1;
}

// A reply that ended without reaching the conversation is no turn.
std::optional<Task> next_turn(Snapshot& db, const CompanyId& company, const TaskId& id) {
  auto reply = find_latest_reply(db, company, id);
  if (reply && has_ended(reply->status.state) && !is_resumable(*reply)) return std::nullopt;
  return reply;
}

// No more than its text would take.
std::size_t least_size(const Json& json) {
  if (json.is_string()) return json.get_ref<const std::string&>().size() + 2;
  std::size_t size = 1;
  if (!json.is_structured()) return size;
  for (auto item = json.begin(); item != json.end(); ++item)
    size += 1 + (json.is_object() ? item.key().size() : 0) + least_size(*item);
  return size;
}

}  // namespace

void refuse_oversized_fields(const Json& request, const Limits& limits) {
  std::size_t prompt_size = 0;
  if (const auto prompt = request.find("prompt"); prompt != request.end() && prompt->is_string())
    prompt_size += least_size(*prompt);
  if (const auto pictures = request.find("attachments"); pictures != request.end())
    prompt_size += least_size(*pictures);
  if (least_size(request) - prompt_size <= limits.task.task_bytes) return;
  throw InvalidInput(fmt::format(
      "adapter_config, issue and the other fields but prompt are over the limit of {} (the coordinator's "
      "limits.task_size)",
      format_size(limits.task.task_bytes)));
}

Draft draft_request(Store& store, const CompanyId& company, const Token& submitter, const Field& request) {
  if (const auto field = request.find("continues"))
    field->fail("the coordinator sets this; to continue a conversation, use `trimus reply`");
  if (const auto field = request.find("via"))
    field->fail("the coordinator sets this on a task that another instance has delegated; leave it out");
  if (const auto field = request.section("workspace").find("changes"))
    field->fail("the coordinator sets this; to start from another task's files, use workspace.from");
  for (const char* key : kFixedByAgent) {
    const auto field = request.find(key);
    if (field && !field->json().empty() && request.find("agent")) {
      field->fail(
          "a task that names an agent cannot set this; leave it out, or have an admin change the agent with "
          "`trimus agent update`");
    }
  }
  Json task = request.json();
  std::vector<StoredFile> inherited = resolve_from(store, company, submitter, task);
  Draft draft = draft_from(store, company, submitter, submitter.id, std::move(task),
                           request.find("timeout_seconds").has_value());
  draft.inherited_files = std::move(inherited);
  return draft;
}

Draft draft_retry(Store& store, const Task& old, const Token& submitter) {
  if (old.reply_to) require_own_conversation(old, submitter);
  Draft draft = draft_from(store, old.company, submitter, old.author, request_of(store, old), false);
  require_no_hidden_values(draft, submitter);
  require_ended(old);
  if (old.reply_to) fit_to_conversation(store, draft, old);
  draft.retry_of = old.id;
  draft.reply_to = old.reply_to;
  return draft;
}

Draft draft_reply(Store& store, const Task& earlier, const Token& submitter, const Field& request) {
  require_own_conversation(earlier, submitter);
  request.allow_only({"prompt", "timeout_seconds", "idempotency_key", "workspace", "attachments"});
  const bool adds_files = request.find("workspace").has_value();
  if (trim(request.at("prompt").text()).empty() && !adds_files)
    request.at("prompt").fail("give the answer, or say what the agent should do next");
  require_ended(earlier);
  require_resumable(earlier);

  Json task = request_of(store, earlier);
  task.erase("attachments");  // The conversation has them.
  if (adds_files) check_added_files(request.at("workspace"), Field(task));
  for (const auto& [key, value] : request.entries()) task[key] = value.json();
  Draft draft = draft_from(store, earlier.company, submitter, earlier.author, std::move(task),
                           request.find("timeout_seconds").has_value());
  fit_to_conversation(store, draft, earlier);
  const auto run = store.read([&](Snapshot& db) { return find_attempt(db, earlier, earlier.attempts); });
  if (!run) throw not_found("no task " + earlier.id.str());
  auto& continues = draft.spec.continues;
  continues = Continuation{continues ? continues->conversation : run->id, run->id, run->worker, adds_files};
  draft.reply_to = earlier.id;
  return draft;
}

void require_latest_turn(Snapshot& db, const CompanyId& company, const TaskId& earlier) {
  std::optional<Task> latest = next_turn(db, company, earlier);
  if (!latest) return;
  while (auto later = next_turn(db, company, latest->id)) latest = std::move(later);
  throw conflict(fmt::format("the conversation has a later turn, task {}; reply to that one{}",
                             latest->id.str(), has_ended(latest->status.state) ? "" : " once it has ended"));
}

Json read_agent_definition(const Field& definition, const TaskSizeLimits& limits) {
  definition.allow_only({"adapter", "adapter_config", "tags", "gpus", "volumes", "secrets",
                         "accepts_workspaces", "max_timeout_seconds"});
  Json task = definition.json();
  task.erase("accepts_workspaces");
  task.erase("max_timeout_seconds");
  task["prompt"] = "?";  // Each task brings its own.
  const TaskSpec spec = TaskSpec::read(Field(task));
  spec.check_size(limits);
  Json canonical{{"adapter", to_string(spec.adapter)},
                 {"adapter_config", spec.to_json().at("adapter_config")},
                 {"tags", spec.tags},
                 {"secrets", spec.secrets}};
  if (spec.gpus > 0) canonical["gpus"] = spec.gpus;
  if (!spec.volumes.empty()) canonical["volumes"] = spec.volumes;
  if (const auto cap = definition.find("max_timeout_seconds")) {
    if (cap->duration().count() < 1) cap->fail("must be at least 1 s");
    canonical["max_timeout_seconds"] = cap->duration().count();
  }
  // The default is not stored, so that it follows later changes to the adapter and the command.
  if (const auto chosen = definition.find("accepts_workspaces"))
    canonical["accepts_workspaces"] = chosen->boolean();
  return canonical;
}

}  // namespace trimus::coordinator
