#include "coordinator/tasks/grants.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "coordinator/model/refusals.h"
#include "coordinator/store/accounts.h"
#include "coordinator/store/agents.h"
#include "coordinator/store/egress.h"
#include "coordinator/store/secrets.h"
#include "coordinator/tasks/assignments.h"
#include "shared/http/url.h"
#include "shared/model/history_key.h"
#include "shared/net/egress_advice.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

class Grants {
 public:
  // An admin who retries a member's task does not lend the member's command a secret.
  Grants(Snapshot& db, const Task& task)
      : db_(db),
        company_(task.company),
        to_all_(is_admin(db, task.submitted_by) && is_admin(db, task.author)),
        has_agent_(task.agent) {
    if (const auto agent = task.agent ? find_agent(db, company_, *task.agent) : std::nullopt)
      held_by_agent_ = agent->secrets();
  }

  bool cover(const std::string& name) const {
    const auto secret = find_secret(db_, company_, name);
    return secret && (secret->any_task || to_all_ || held_by_agent_.contains(name));
  }
  // For one in the task's `secrets`. Taking it from an agent takes it from that agent's tasks, even an
  // admin's.
  bool cover_listed(const std::string& name) const {
    return (!has_agent_ || held_by_agent_.contains(name)) && cover(name);
  }
  // For `workspace.secret`. It goes to a host of the task's choice, so an agent's holding it is not enough.
  bool cover_for_git(const std::string& name) const {
    const auto secret = find_secret(db_, company_, name);
    return secret && (secret->any_task || to_all_);
  }
  // Even an admin's task needs this, since a run decides what is pushed.
  bool cover_for_push(const std::string& name) const {
    const auto secret = find_secret(db_, company_, name);
    return secret && secret->allow_push;
  }
  bool agent_holds(const std::string& name) const { return held_by_agent_.contains(name); }

 private:
  Snapshot& db_;
  const CompanyId& company_;
  bool to_all_;
  bool has_agent_;
  std::set<std::string> held_by_agent_;
};

// A `remote` task may be given to any of them.
std::vector<AgentCli> possible_clis(const Task& task) {
  if (const auto cli = cli_of(task.adapter)) return {*cli};
  if (task.runs_agent_cli) return agent_clis();
  return {};
}

bool is_provider_secret(const std::string& name, const std::vector<AgentCli>& clis) {
  return std::ranges::any_of(
      clis, [&](AgentCli cli) { return std::ranges::count(provider_of(cli).secret_names, name) > 0; });
}

void tell_admin_if_unknown(Snapshot& db, const Task& task, std::string_view field, const std::string& name) {
  if (is_admin(db, task.submitted_by) && !find_secret(db, task.company, name))
    throw InvalidInput(fmt::format("{}: {}", field, explain_unknown_secret(db, task.company, name)));
}

[[noreturn]] void refuse_listed(Snapshot& db, const Task& task, const Grants& grants,
                                const std::string& name) {
  if (grants.agent_holds(name)) {
    throw conflict(fmt::format(
        "the agent {0} holds the secret {1}, which has been removed; an admin can restore it with "
        "`trimus secret set {1}`",
        task.agent.value(), name));
  }
  tell_admin_if_unknown(db, task, "secrets", name);
  throw forbidden(
      fmt::format("secrets: a member's task can name only a secret that is for any task, and {0} is not one; "
                  "use an agent that holds it, or ask an admin for `trimus secret set {0} --any-task`",
                  name));
}

[[noreturn]] void refuse_for_git(Snapshot& db, const Task& task, const std::string& name) {
  tell_admin_if_unknown(db, task, "workspace.secret", name);
  throw forbidden(fmt::format(
      "workspace.secret: a member's task can clone only with a secret that is for any task, and {0} is not "
      "one; send your own clone with --workspace, or ask an admin for `trimus secret set {0} --any-task`",
      name));
}

// Only an agent can name it, and taking it from the agent takes it from that agent's queued tasks. So does
// moving the agent to another origin, since the secret may by now be that one's.
RunSecrets endpoint_secret(Snapshot& db, const EncryptionKey& key, const Task& task, const Json& spec) {
  const auto name_in = [](const Json& json) { return json.at("adapter_config").value("auth_header", ""); };
  const auto origin_in = [](const Json& json) {
    return Field(json).at("adapter_config").at("endpoint_url").parsed(http::Url::parse).origin();
  };
  const std::string name = name_in(spec);
  const auto agent = name.empty() ? std::nullopt : find_agent(db, task.company, task.agent.value());
  if (!agent) return {};
  const Json definition = parse_json(agent->definition);
  if (name_in(definition) != name || origin_in(definition) != origin_in(spec)) return {};
  auto value = open_secret(db, key, task.company, name);
  if (!value) return {};
  return {.for_worker = {{name, std::move(*value)}}};
}

void require_endpoint_secret(Snapshot& db, const Task& task, const EndpointSpec& endpoint) {
  if (!endpoint.auth_secret || find_secret(db, task.company, *endpoint.auth_secret)) return;
  throw conflict(
      fmt::format("the auth_header of the agent {0} names the secret {1}, which does not exist; an admin can "
                  "make it with `trimus secret set {1}`",
                  task.agent.value(), *endpoint.auth_secret));
}

void require_allowed(Snapshot& db, const CompanyId& company, const GitSource& git) {
  if (RuleSet(load_policy(db, company).rules).match(git.host, git.port)) return;
  EgressRule rule{.host = git.host};
  if (git.port != 80 && git.port != 443) rule.port = git.port;
  throw forbidden(fmt::format(
      "workspace.git: the company's allowlist does not cover {} on port {}; an admin can add it with "
      "`{}`",
      git.host.str(), git.port, allow_command(rule, company == CompanyId::initial() ? "" : company.str())));
}

}  // namespace

bool runs_agent_cli(const TaskSpec& spec) {
  return cli_of(spec.adapter) || (spec.adapter == Adapter::remote && spec.config.command.empty());
}

bool is_admin(Snapshot& db, const TokenId& id) {
  const auto token = find_token(db, id);
  return token && token->role >= Role::admin;
}

bool is_summarised_by_prompt(const TaskSpec& spec) {
  return runs_agent_cli(spec) || spec.adapter == Adapter::lambda;
}

bool has_hidden_values(const TaskSpec& spec) {
  return (!spec.agent && !spec.config.env.empty()) || !spec.attachments.empty() ||
         (spec.workspace && !spec.workspace->stored_files().empty()) ||
         trim(spec.prompt).size() > (is_summarised_by_prompt(spec) ? kSummaryBytes : 0);
}

bool accepts_workspaces(const Json& definition) {
  const Adapter adapter = Field(definition).at("adapter").parsed(parse_adapter);
  if (adapter == Adapter::lambda) return false;
  if (const auto chosen = Field(definition).find("accepts_workspaces")) return chosen->boolean();
  // Many a fixed command loads code from the directory that it starts in, and that code would have all that
  // the agent has: its secrets, variables, volumes and tags.
  TaskSpec spec;
  spec.adapter = adapter;
  spec.config.command = definition.at("adapter_config").value("command", std::vector<std::string>());
  return runs_agent_cli(spec);
}

void require_grants(Snapshot& db, const Task& task, const TaskSpec& spec) {
  if (spec.config.endpoint) return require_endpoint_secret(db, task, *spec.config.endpoint);
  const auto for_git = spec.workspace && spec.workspace->git ? spec.workspace->git->secret : std::nullopt;
  if (spec.secrets.empty() && !for_git) return;
  // It would be sent to a host of the submitter's choice.
  if (for_git && is_provider_secret(*for_git, agent_clis())) {
    throw InvalidInput("workspace.secret: " + *for_git +
                       " is for a model provider alone; name the secret with the repository's credential");
  }
  const Grants grants(db, task);
  for (const std::string& name : spec.secrets) {
    if (!grants.cover_listed(name)) refuse_listed(db, task, grants, name);
  }
  if (for_git && !grants.cover_for_git(*for_git)) refuse_for_git(db, task, *for_git);
  if (for_git && spec.workspace->git->push && !grants.cover_for_push(*for_git)) {
    const Secret secret = find_secret(db, task.company, *for_git).value();
    throw forbidden(fmt::format(
        "workspace.push: the secret {0} may not push; leave --push out, or ask an admin for "
        "`trimus secret set {0} --allow-push{1}{2}`",
        secret.name, secret.any_task ? " --any-task" : "", secret.allow_in_files ? " --allow-in-files" : ""));
  }
}

void require_allowed_clone(Snapshot& db, const Task& task, const TaskSpec& spec) {
  if (!spec.workspace || !spec.workspace->git) return;
  // A reply goes on in the files that are there, and clones nothing.
  if (!spec.continues || spec.workspace->git->push) require_allowed(db, task.company, *spec.workspace->git);
}

RunSecrets granted_secrets(Snapshot& db, const EncryptionKey& key, const Task& task,
                           std::string_view stored_spec) {
  const Json spec = parse_json(stored_spec);
  if (task.adapter == Adapter::lambda) return endpoint_secret(db, key, task, spec);
  const auto listed = spec.value("secrets", std::set<std::string>());
  std::optional<std::string> for_git;
  if (const auto name = Field(spec).section("workspace").find("secret")) for_git = name->text();
  const std::vector<AgentCli> clis = possible_clis(task);
  if (listed.empty() && !for_git && clis.empty()) return {};

  const Grants grants(db, task);
  RunSecrets secrets;
  const auto add = [&](Environment& values, const std::string& name) {
    auto value = open_secret(db, key, task.company, name);
    if (!value) return;
    values.emplace(name, std::move(*value));
    if (find_secret(db, task.company, name).value().allow_in_files) secrets.allowed_in_files.insert(name);
  };
  for (const std::string& name : listed) {
    if (name == for_git || !grants.cover_listed(name)) continue;
    add(is_provider_secret(name, clis) ? secrets.for_worker : secrets.for_run, name);
  }
  const bool pushes = Field(spec).section("workspace").find("push").has_value();
  if (for_git && grants.cover_for_git(*for_git) && (!pushes || grants.cover_for_push(*for_git)))
    add(secrets.for_worker, *for_git);
  for (const AgentCli cli : clis) {
    const std::vector<std::string>& names = provider_of(cli).secret_names;
    if (std::ranges::any_of(names, [&](const auto& name) { return listed.contains(name); })) continue;
    const auto first = std::ranges::find_if(names, [&](const auto& name) { return grants.cover(name); });
    if (first != names.end()) add(secrets.for_worker, *first);
  }
  return secrets;
}

void add_history_key(RunSecrets& secrets, const EncryptionKey& key, const Task& task,
                     std::string_view stored_spec, const RunId& run) {
  if (secrets.for_run.empty() && secrets.for_worker.empty() && !task.reply_to) return;
  secrets.for_worker[kHistoryKeyName] = history_key(key, task, stored_spec, run);
}

std::string explain_unknown_secret(Snapshot& db, const CompanyId& company, const std::string& name) {
  std::vector<std::string> names;
  for (Secret& secret : list_secrets(db, company)) names.push_back(std::move(secret.name));
  const auto meant = nearest(name, names);
  return fmt::format("the company {0} has no secret {1}{2}; make it with `trimus secret set {1}`",
                     company.str(), name, meant ? " (it has " + *meant + ")" : "");
}

}  // namespace trimus::coordinator
