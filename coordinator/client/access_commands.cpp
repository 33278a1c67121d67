#include <nlohmann/json.hpp>

#include "certs/certificate.h"
#include "coordinator/client/commands.h"
#include "coordinator/client/table.h"
#include "coordinator/client/terminal.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::cli {
namespace {

void create_company(Context& context) {
  const Json company = context.post("/v1/companies", {{"id", CompanyId::parse(context.text("NAME")).str()}});
  context.print_row(company, {text_at(company, "id")});
}

void update_company(Context& context) {
  Json request = Json::object();
  if (const auto weight = context.find("--weight")) request["weight"] = *weight;
  if (const auto cap = context.find("--max-running"))
    request["max_running"] = to_lower(trim(*cap)) == "none" ? Json() : Json(*cap);
  if (const auto quota = context.find("--storage")) request["storage"] = *quota;
  if (const auto quota = context.find("--caller-storage")) request["caller_storage"] = *quota;
  if (request.empty()) throw InvalidInput("give --weight, --max-running, --storage or --caller-storage");
  const Json company = context.post("/v1/companies/" + CompanyId::parse(context.text("NAME")).str(), request);
  const std::string cap = text_at(company, "max_running");
  Row row{text_at(company, "id"), "weight " + text_at(company, "weight"),
          cap.empty() ? "no cap" : "at most " + cap + " running"};
  if (context.has("--storage") || context.has("--caller-storage")) {
    row.push_back("storage " + describe_quota(company.at("storage")));
    row.push_back("each caller " + describe_quota(company.at("storage"), "caller_quota"));
  }
  context.print_row(company, row);
}

void list_companies(Context& context) {
  Json companies = context.list("/v1/companies");
  if (context.wants_json()) return print_json(companies);
  for (Json& company : companies) {
    company["stored"] = format_size(company.at("storage").at("used").get<std::uint64_t>());
    company["quota"] = describe_quota(company.at("storage"));
  }
  context.print_table(companies,
                      {{"COMPANY", "id"}, "weight", "max_running", "stored", "quota", "created_at"},
                      "no companies");
}

void create_token(Context& context) {
  const std::string role = to_lower(trim(context.find("--role").value_or("member")));
  if (role == "operator" && context.has("--company")) {
    throw InvalidInput("an operator's token is for every company. Leave out --company, or use --role admin");
  }
  Api& api = context.api();
  Json request = credential_request(context);
  request["role"] = role;
  if (const auto agents = context.find("--agent")) request["agents"] = split_list(*agents);
  // With no --company a monitor watches all that its maker can see.
  if (role == "monitor" ? context.has("--company") : role != "operator")
    request["company"] = api.company().str();
  const Json token = context.post("/v1/tokens", request);
  if (context.wants_json()) return print_json(token);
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

void list_tokens(Context& context) {
  context.print_table(context.list("/v1/tokens"),
                      {"id", "role", "company", "created_at", "expires_at", "revoked_at", "agents", "name"},
                      "no tokens. Make one with: trimus token create");
}

void revoke_token(Context& context) {
  const std::string id = credential_id(context, "give the token's id, which `trimus token list` shows");
  http::Query query;
  if (context.has("--keep-tasks")) query["keep_tasks"] = "true";
  const Json token = context.api().http().remove("/v1/tokens/" + id, query);
  context.print_row(token, {text_at(token, "id"), "revoked"});
  if (!context.wants_json() && token.value("cancelled_tasks", 0) > 0)
    say("its unfinished tasks are cancelled: " + text_at(token, "cancelled_tasks"));
}

}  // namespace

Json credential_request(const Context& context) {
  Json request = Json::object();
  if (const auto name = context.find("--name")) request["name"] = *name;
  if (const auto lifetime = context.parsed("--expires", parse_duration))
    request["expires_in_seconds"] = lifetime->count();
  return request;
}

std::string credential_id(const Context& context, const char* complaint) {
  const std::string id = context.text("ID");
  if (trim(id).size() > 32) throw InvalidInput(complaint);
  return parse_short_id(id);
}

Subcommands access_commands() {
  const Subcommands companies{
      command("create", "Make a company, unless it exists", "trimus company create research", create_company,
              {{"NAME", "Lowercase letters, digits, - and _"}, kJson}),
      command(
          "update", "Set a company's share of the workers, and its storage quota",
          "trimus company update research --weight 3 --max-running 20", update_company,
          {{"NAME", "The company"},
           {"--weight N", "Its share against the others', from 1 (the default) to 1000"},
           {"--max-running N", "The most tasks that it may run at once, or none"},
           {"--storage SIZE", "The most that it may store on the coordinator, or none, or default"},
           {"--caller-storage SIZE", "The same for each of its A2A callers and peers (default: a quarter)"},
           kJson}),
      command("list", "List the companies that you can see", "trimus company list --json", list_companies,
              {kJson})};
  const Subcommands tokens{
      command(
          "create", "Make a token and print its secret",
          "trimus token create --role member --name ci --expires 90d", create_token,
          {{"--role ROLE",
            "caller (A2A only), monitor (/metrics only), viewer, member (the default), admin or operator"},
           {"--agent NAME...", "Let it run and read only this agent's tasks"},
           {"--name TEXT", "Whom or what it is for"},
           {"--expires DURATION", "How long it lasts (default: until it is revoked)"},
           kCompany,
           kJson}),
      command("list", "List tokens", "trimus token list --company research", list_tokens,
              {kOnlyCompany, kJson}),
      command("revoke", "Revoke a token, and cancel its unfinished tasks", "trimus token revoke 81c2",
              revoke_token,
              {{"ID", "The token's id, or its start"},
               {"--keep-tasks", "Let its queued and running tasks go on"},
               kJson})};
  return {group("company", "Manage tenants", "trimus company create research", companies),
          group("token", "Manage bearer tokens", "trimus token create --role viewer", tokens)};
}

}  // namespace trimus::cli
