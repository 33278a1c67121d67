// Secrets and agents.
#include <fmt/core.h>

#include "coordinator/api/access/routes.h"
#include "coordinator/api/common/parameters.h"
#include "coordinator/api/common/views.h"
#include "coordinator/http/audit.h"
#include "coordinator/http/paging.h"
#include "coordinator/store/agents.h"
#include "coordinator/store/quotas.h"
#include "coordinator/store/secrets.h"
#include "coordinator/tasks/grants.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

constexpr std::size_t kMaxSecrets = 1000;  // For each company.
constexpr std::size_t kMaxAgents = 1000;
constexpr std::size_t kLongestDescription = 1000;
// For a name and the like, beside what a setting bounds.
constexpr std::size_t kSpareBytes = 64 * kKiB;

Json secret_view(const Secret& secret, const std::vector<std::string>& holders) {
  return {{"name", secret.name},
          {"any_task", secret.any_task},
          {"allow_in_files", secret.allow_in_files},
          {"allow_push", secret.allow_push},
          {"agents", holders},
          {"created_at", format_timestamp(secret.created_at)},
          {"updated_at", format_timestamp(secret.updated_at)}};
}

Json agent_view(const Agent& agent, const Token& viewer) {
  Json view = parse_json(agent.definition);
  if (viewer.role < Role::admin) hide_private_values(view);
  // Null stands for the default, so that giving the view back does not pin today's.
  view.update({{"name", agent.name},
               {"accepts_workspaces", view.value("accepts_workspaces", Json())},
               {"effective", {{"accepts_workspaces", accepts_workspaces(view)}}},
               {"created_at", format_timestamp(agent.created_at)},
               {"updated_at", format_timestamp(agent.updated_at)}});
  if (const auto& skill = agent.publication)
    view["published"] = {{"description", skill->description},
                         {"card", skill->is_public ? "public" : "extended"}};
  return view;
}

// The agents that hold each secret.
using Holders = std::map<std::string, std::vector<std::string>>;

Holders holders_of_secrets(Snapshot& db, const CompanyId& company) {
  Holders holders;
  for (const Agent& agent : list_agents(db, company)) {
    for (const std::string& secret : agent.secrets()) holders[secret].push_back(agent.name);
  }
  return holders;
}

// No complaint repeats it.
std::string read_secret_value(const Field& field, std::size_t max_bytes) {
  if (!field.json().is_string()) field.fail("must be a string");
  std::string value = field.text();
  if (value.empty()) field.fail("is empty; to remove a secret, use `trimus secret remove`");
  if (value.find('\0') != value.npos) field.fail("a variable cannot hold a NUL byte; encode it as base64");
  if (value.size() > max_bytes) {
    field.fail(
        fmt::format("is over the limit of {} (the coordinator's limits.value_size)", format_size(max_bytes)));
  }
  return value;
}

Field agent_body(Call& call) {
  const std::size_t max_bytes = call.services.limits.task.task_bytes;
  return call.body_within(
      max_bytes + kSpareBytes,
      fmt::format("the agent is over the limit of {} (the coordinator's limits.task_size)",
                  format_size(max_bytes)));
}

Agent read_agent(const Call& call, std::string name, const Json& definition) {
  const Timestamp now = wall_now();
  return {std::move(name), to_text(read_agent_definition(Field(definition), call.services.limits.task)), now,
          now};
}

// The fields' names alone: a value, such as one in `env`, may be a credential.
std::string changed_fields(const Agent& before, const Agent& after) {
  std::set<std::string> fields;
  for (const Json& step : Json::diff(parse_json(before.definition), parse_json(after.definition))) {
    const std::vector<std::string> path = split(step.at("path").get<std::string>(), '/');
    const bool is_setting = path.size() > 2 && path[1] == "adapter_config";
    fields.insert(is_setting ? path[1] + "." + path[2] : path.at(1));
  }
  return "changed " + join({fields.begin(), fields.end()}, ", ");
}

// What an agent hands to every member who runs it.
std::string held_secrets(const Agent& agent) {
  const std::set<std::string> names = agent.secrets();
  return "holds " + (names.empty() ? "no secret" : join({names.begin(), names.end()}, ", "));
}

// A company that is at its quota must still be able to replace a key, or to narrow an agent.
void require_room_for_setting(Snapshot& db, const Call& call, std::size_t size, bool replaces) {
  constexpr std::size_t kOrdinarySize = 16 * kKiB;
  if (!replaces || size > kOrdinarySize) require_room(db, call.company(), call.token().id, size);
}

void save_checked(Transaction& db, const Call& call, const Agent& agent) {
  for (const std::string& name : agent.secrets()) {
    if (!find_secret(db, call.company(), name))
      throw InvalidInput("secrets: " + explain_unknown_secret(db, call.company(), name));
  }
  const auto earlier = find_agent(db, call.company(), agent.name);
  require_room_for_setting(db, call, agent.definition.size(), earlier.has_value());
  save_agent(db, call.company(), agent);
}

http::Response set_secret(Call& call) {
  const std::size_t max_bytes = call.services.limits.task.value_bytes;
  const Field body =
      call.body_within(max_bytes + kSpareBytes,
                       fmt::format("value: is over the limit of {} (the coordinator's limits.value_size)",
                                   format_size(max_bytes)));
  body.allow_only({"name", "value", "any_task", "allow_in_files", "allow_push"});
  Secret secret{.name = body.at("name").parsed(parse_secret_name)};
  secret.any_task = read_flag(body, "any_task");
  secret.allow_in_files = read_flag(body, "allow_in_files");
  secret.allow_push = read_flag(body, "allow_push");
  const std::string value = read_secret_value(body.at("value"), max_bytes);

  return call.services.store.write([&](Transaction& db) {
    const auto earlier = find_secret(db, call.company(), secret.name);
    if (earlier) {
      secret.created_at = earlier->created_at;
    } else if (list_secrets(db, call.company()).size() >= kMaxSecrets) {
      throw limit_reached(
          fmt::format("the company has {} secrets, the most allowed; remove one", kMaxSecrets));
    }
    const bool keeps_value =
        earlier && open_secret(db, call.services.key, call.company(), secret.name) == value;
    if (keeps_value && earlier->any_task == secret.any_task &&
        earlier->allow_in_files == secret.allow_in_files && earlier->allow_push == secret.allow_push) {
      secret = *earlier;
    } else {
      require_room_for_setting(db, call, value.size(), earlier.has_value());
      const std::string detail = fmt::format("{} value, for {}{}{}", keeps_value ? "same" : "new",
                                             secret.any_task ? "any task" : "admins and agents",
                                             secret.allow_in_files ? ", allowed in files" : "",
                                             secret.allow_push ? ", may push" : "");
      // A restore knows a change by its time, whether it finds the row or only the record.
      secret.updated_at = audit(db, call, {"secret.set", secret.name, {call.company()}, detail});
      if (!earlier) secret.created_at = secret.updated_at;
      save_secret(db, call.services.key, call.company(), secret, value);
    }
    return http::json_response(secret_view(secret, holders_of_secrets(db, call.company())[secret.name]),
                               earlier ? 200 : 201);
  });
}

http::Response get_secrets(Call& call) {
  const Paging paging(call.query());
  return call.services.store.read([&](Snapshot& db) {
    std::vector<Secret> secrets = list_secrets(db, call.company());
    if (call.token().role < Role::admin) std::erase_if(secrets, [](const Secret& s) { return !s.any_task; });
    Holders holders = holders_of_secrets(db, call.company());
    return paging.reply_sorted(std::move(secrets), std::mem_fn(&Secret::name), [&](const Secret& secret) {
      return secret_view(secret, holders[secret.name]);
    });
  });
}

http::Response remove_secret(Call& call) {
  const std::string name = in_path(call, "name", parse_secret_name);
  return call.services.store.write([&](Transaction& db) {
    const auto secret = find_secret(db, call.company(), name);
    if (!secret) throw not_found("no secret " + name + "; see `trimus secret list`");
    delete_secret(db, call.company(), name);
    audit(db, call, {"secret.remove", name, {call.company()}});
    return http::json_response(secret_view(*secret, holders_of_secrets(db, call.company())[name]));
  });
}

http::Response create_agent(Call& call) {
  const Field body = agent_body(call);
  Json definition = body.json();
  definition.erase("name");
  const Agent agent = read_agent(call, body.at("name").parsed(parse_agent_name), definition);
  return call.services.store.write([&](Transaction& db) {
    if (const auto earlier = find_agent(db, call.company(), agent.name)) {
      if (earlier->definition == agent.definition)
        return http::json_response(agent_view(*earlier, call.token()));
      throw conflict(fmt::format("the agent {0} exists, with other settings; use `trimus agent update {0}`",
                                 agent.name));
    }
    if (count_agents(db, call.company()) >= kMaxAgents)
      throw limit_reached(fmt::format("the company has {} agents, the most allowed; remove one", kMaxAgents));
    save_checked(db, call, agent);
    audit(db, call, {"agent.create", agent.name, {call.company()}, held_secrets(agent)});
    return http::json_response(agent_view(agent, call.token()), 201);
  });
}

http::Response update_agent(Call& call) {
  const std::string name = in_path(call, "name", parse_agent_name);
  Agent agent = read_agent(call, name, agent_body(call).json());
  return call.services.store.write([&](Transaction& db) {
    const Agent earlier = existing_agent(db, call.company(), name);
    if (earlier.definition == agent.definition) return http::json_response(agent_view(earlier, call.token()));
    agent.created_at = earlier.created_at;
    agent.publication = earlier.publication;
    const std::string detail = changed_fields(earlier, agent) + "; " + held_secrets(agent);
    agent.updated_at = audit(db, call, {"agent.update", name, {call.company()}, detail});  // As for a secret.
    save_checked(db, call, agent);
    return http::json_response(agent_view(agent, call.token()));
  });
}

http::Response get_agents(Call& call) {
  const Paging paging(call.query());
  return paging.reply_sorted(
      call.services.store.read([&](Snapshot& db) { return list_agents(db, call.company()); }),
      std::mem_fn(&Agent::name), [&](const Agent& agent) { return agent_view(agent, call.token()); });
}

http::Response get_agent(Call& call) {
  const std::string name = in_path(call, "name", parse_agent_name);
  const Agent agent =
      call.services.store.read([&](Snapshot& db) { return existing_agent(db, call.company(), name); });
  return http::json_response(agent_view(agent, call.token()));
}

http::Response remove_agent(Call& call) {
  const std::string name = in_path(call, "name", parse_agent_name);
  return call.services.store.write([&](Transaction& db) {
    const Agent agent = existing_agent(db, call.company(), name);
    delete_agent(db, call.company(), name);
    audit(db, call, {"agent.remove", name, {call.company()}});
    return http::json_response(agent_view(agent, call.token()));
  });
}

using Publishing = std::function<std::optional<Publication>(const std::optional<Publication>& before)>;

http::Response set_publication(Call& call, const Publishing& change) {
  const std::string name = in_path(call, "name", parse_agent_name);
  return call.services.store.write([&](Transaction& db) {
    Agent agent = existing_agent(db, call.company(), name);
    const std::optional<Publication> after = change(agent.publication);
    if (std::exchange(agent.publication, after) != after) {
      save_publication(db, call.company(), agent);
      Change record{after ? "agent.publish" : "agent.unpublish", name, {call.company()}};
      if (after) record.detail = after->is_public ? "on the public card too" : "on the extended card";
      audit(db, call, record);
    }
    return http::json_response(agent_view(agent, call.token()));
  });
}

http::Response publish_agent(Call& call) {
  const Field body = call.body();
  body.allow_only({"description", "public"});
  std::optional<std::string> description;
  if (const auto field = body.find("description")) description = read_one_line(*field, kLongestDescription);
  const bool is_public = read_flag(body, "public");
  return set_publication(call, [&](const std::optional<Publication>& before) {
    return Publication{description.value_or(before ? before->description : ""), is_public};
  });
}

http::Response unpublish_agent(Call& call) {
  call.body().allow_only({});
  return set_publication(call, [](const std::optional<Publication>&) { return std::nullopt; });
}

}  // namespace

std::vector<Route> agent_routes() {
  return {
      {"POST", kCompanyPath + "/secrets", Role::admin, set_secret},
      {"GET", kCompanyPath + "/secrets", Role::member, get_secrets, {"cursor", "limit"}},
      {"DELETE", kCompanyPath + "/secrets/:name", Role::admin, remove_secret},
      {"POST", kCompanyPath + "/agents", Role::admin, create_agent},
      {"GET", kCompanyPath + "/agents", Role::viewer, get_agents, {"cursor", "limit"}},
      {"GET", kCompanyPath + "/agents/:name", Role::viewer, get_agent},
      {"POST", kCompanyPath + "/agents/:name", Role::admin, update_agent},
      {"DELETE", kCompanyPath + "/agents/:name", Role::admin, remove_agent},
      {"POST", kCompanyPath + "/agents/:name/publish", Role::admin, publish_agent},
      {"POST", kCompanyPath + "/agents/:name/unpublish", Role::admin, unpublish_agent},
  };
}

}  // namespace trimus::coordinator
