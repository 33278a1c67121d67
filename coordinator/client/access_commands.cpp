#include <nlohmann/json.hpp>

#include "certs/certificate.h"
#include "certs/trust.h"
#include "coordinator/client/api.h"
#include "coordinator/client/commands.h"
#include "coordinator/client/table.h"
#include "coordinator/client/terminal.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::cli {
namespace {

using Style = Column::Style;

struct SubjectFlags : CommonFlags {
  std::string subject;
};

struct RevokeFlags : SubjectFlags {
  bool keep_tasks = false;
};

struct TokenFlags : CommonFlags {
  std::optional<std::string> role;
  std::vector<std::string> agents;
  std::optional<std::string> name;
  std::optional<std::string> expires;

  Json request() const {
    Json body = Json::object();
    if (name) body["name"] = *name;
    if (expires)
      body["expires_in_seconds"] = blame("--expires", [&] { return parse_duration(*expires).count(); });
    return body;
  }
};

// These lists span all that the token can see, unless the flag narrows them.
Json list_visible(const CommonFlags& flags, std::string_view path) {
  Api api = Api::open(flags.company);
  return api.list(path, flags.company ? http::Query{{"company", api.company().str()}} : http::Query{});
}

void create_company(const SubjectFlags& flags) {
  const Json request{{"id", CompanyId::parse(flags.subject).str()}};
  const Json company = Api::open({}).http().post("/v1/companies", request);
  if (flags.json) return print_json(company);
  print(align({{text_at(company, "id")}}));
}

struct ShareFlags : SubjectFlags {
  std::optional<std::string> weight;
  std::optional<std::string> max_running;
};

void update_company(const ShareFlags& flags) {
  if (!flags.weight && !flags.max_running) throw InvalidInput("give --weight, --max-running or both");
  Json request = Json::object();
  if (flags.weight) request["weight"] = *flags.weight;
  if (const auto& cap = flags.max_running)
    request["max_running"] = to_lower(trim(*cap)) == "none" ? Json() : Json(*cap);
  const Json company =
      Api::open({}).http().post("/v1/companies/" + CompanyId::parse(flags.subject).str(), request);
  if (flags.json) return print_json(company);
  const std::string cap = text_at(company, "max_running");
  print(align({{text_at(company, "id"), "weight " + text_at(company, "weight"),
                cap.empty() ? "no cap" : "at most " + cap + " running"}}));
}

void list_companies(const CommonFlags& flags) {
  print_list(list_visible(flags, "/v1/companies"), flags.json,
             {{"COMPANY", "id"},
              {"WEIGHT", "weight"},
              {"MAX RUNNING", "max_running"},
              {"CREATED", "created_at", Style::time}},
             "no companies");
}

void create_token(const TokenFlags& flags) {
  const std::string role = to_lower(trim(flags.role.value_or("member")));
  if (role == "operator" && flags.company) {
    throw InvalidInput("an operator's token is for every company. Leave out --company, or use --role admin");
  }
  Api api = Api::open(flags.company);
  Json request = flags.request();
  request["role"] = role;
  if (!flags.agents.empty()) request["agents"] = split_list(join(flags.agents, ","));
  // With no --company a monitor watches all that its maker can see.
  if (role == "monitor" ? flags.company.has_value() : role != "operator")
    request["company"] = api.company().str();
  const Json token = api.http().post("/v1/tokens", request);
  if (flags.json) return print_json(token);
  print(printable(text_at(token, "secret")) + "\n");
  say("made " + role + " token " + text_at(token, "id") + "; its secret is shown only this once");
  if (role == "caller") {
    return say("an A2A client sends it as a bearer token, and finds the agent card at " +
               api.http().url().str() + "/.well-known/agent-card.json");
  }
  if (role == "monitor") {
    const std::string company = text_at(token, "company");
    return say("a scraper sends it as a bearer token to " + api.http().url().str() + "/metrics, and sees " +
               (company.empty() ? "the whole instance" : "only the company " + company));
  }
  say("its holder signs in with: trimus login " + shell_word(api.profile().urls.str()) +
      " --fingerprint sha256:" + certs::fingerprint(api.authority_pem()));
}

void list_tokens(const CommonFlags& flags) {
  print_list(list_visible(flags, "/v1/tokens"), flags.json,
             {{"ID", "id", Style::short_ids},
              {"ROLE", "role"},
              {"COMPANY", "company"},
              {"CREATED", "created_at", Style::time},
              {"EXPIRES", "expires_at", Style::time},
              {"REVOKED", "revoked_at", Style::time},
              {"AGENTS", "agents"},
              {"NAME", "name"}},
             "no tokens. Make one with: trimus token create");
}

void revoke_token(const RevokeFlags& flags) {
  // The complaint must not repeat what may be a secret, pasted by mistake.
  if (trim(flags.subject).size() > 32)
    throw InvalidInput("give the token's id, which `trimus token list` shows");
  http::Query query;
  if (flags.keep_tasks) query["keep_tasks"] = "true";
  const Json token = Api::open({}).http().remove("/v1/tokens/" + parse_short_id(flags.subject), query);
  if (flags.json) return print_json(token);
  print(align({{text_at(token, "id"), "revoked"}}));
  if (token.value("cancelled_tasks", 0) > 0)
    say("its unfinished tasks are cancelled: " + text_at(token, "cancelled_tasks"));
}

void add_filtered_list(const Subcommand& command, void (*action)(const CommonFlags&)) {
  CommonFlags& flags = command.runs(action);
  command.option("--company", "NAME", flags.company, "Only this company's");
  flags.add_json(command);
}

void add_company_commands(const Subcommand& group) {
  Subcommand command =
      group.add("create", "Make a company, unless it exists", "trimus company create research");
  SubjectFlags& flags = command.runs(create_company);
  command.required("NAME", "", flags.subject, "Lowercase letters, digits, - and _");
  flags.add_json(command);

  command = group.add("update", "Set a company's share of the workers",
                      "trimus company update research --weight 3 --max-running 20");
  ShareFlags& share_flags = command.runs(update_company);
  command.required("NAME", "", share_flags.subject, "The company");
  command.option("--weight", "N", share_flags.weight,
                 "Its share against the others', from 1 (the default) to 1000");
  command.option("--max-running", "N", share_flags.max_running,
                 "The most tasks that it may run at once, or none");
  share_flags.add_json(command);

  command = group.add("list", "List the companies that you can see", "trimus company list --json");
  command.runs(list_companies).add_json(command);
}

void add_token_commands(const Subcommand& group) {
  Subcommand command = group.add("create", "Make a token and print its secret",
                                 "trimus token create --role member --name ci --expires 90d");
  TokenFlags& flags = command.runs(create_token);
  command.option(
      "--role", "ROLE", flags.role,
      "caller (A2A only), monitor (/metrics only), viewer, member (the default), admin or operator");
  command.repeated("--agent", "NAME", flags.agents, "Let it run and read only this agent's tasks");
  command.option("--name", "TEXT", flags.name, "Whom or what it is for");
  command.option("--expires", "DURATION", flags.expires, "How long it lasts (default: until it is revoked)");
  flags.add_common(command);

  add_filtered_list(group.add("list", "List tokens", "trimus token list --company research"), list_tokens);

  command =
      group.add("revoke", "Revoke a token, and cancel its unfinished tasks", "trimus token revoke 81c2");
  RevokeFlags& revoke_flags = command.runs(revoke_token);
  command.required("ID", "", revoke_flags.subject, "The token's id, or its start");
  command.flag("--keep-tasks", revoke_flags.keep_tasks, "Let its queued and running tasks go on");
  revoke_flags.add_json(command);
}

void add_worker_commands(const Subcommand& group) {
  add_enrolment_commands(group);
  add_fleet_commands(group);
}

}  // namespace

void add_access_commands(const Subcommand& root) {
  add_company_commands(root.add_group("company", "Manage tenants", "trimus company create research"));
  add_token_commands(root.add_group("token", "Manage bearer tokens", "trimus token create --role viewer"));
  add_worker_commands(root.add_group("worker", "Enrol, inspect and steer hosts", "trimus worker invite"));
}

}  // namespace trimus::cli
