// Companies and tokens.
#include <fmt/core.h>

#include "coordinator/api/access/routes.h"
#include "coordinator/api/common/parameters.h"
#include "coordinator/api/common/views.h"
#include "coordinator/http/audit.h"
#include "coordinator/http/paging.h"
#include "coordinator/store/agents.h"
#include "coordinator/store/quotas.h"
#include "shared/base/version.h"
#include "shared/json/json_of.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

constexpr std::size_t kLongestTokenName = 200;
constexpr std::chrono::days kLongestTokenLifetime{3650};
constexpr int kMaxWeight = 1000;
constexpr int kLargestCap = 1'000'000;

Json company_view(Snapshot& db, const Company& company) {
  return {{"id", company.id.str()},
          {"weight", company.share.weight},
          {"max_running", json_of(company.share.max_running)},
          {"storage", storage_view(db, company.id)},
          {"created_at", format_timestamp(company.created_at)}};
}

Json token_view(const Token& token) {
  return {{"id", token.id.str()},
          {"name", token.name},
          {"role", to_string(token.role)},
          {"company", json_of(token.company)},
          {"agents", token.agents.empty() ? Json() : Json(token.agents)},
          {"created_at", format_timestamp(token.created_at)},
          {"expires_at", json_of(token.expires_at)},
          {"revoked_at", json_of(token.revoked_at)}};
}

std::string describe_share(const Share& share) {
  return fmt::format("weight {}, max_running {}", share.weight,
                     share.max_running ? std::to_string(*share.max_running) : "none");
}

std::set<std::string> read_token_agents(const Call& call, const Token& token, const Field& field) {
  std::set<std::string> names;
  for (const std::string& word : field.words())
    names.insert(field.blamed([&] { return parse_agent_name(word); }));
  if (names.empty()) field.fail("name at least one, or leave this out for a token that has no such limit");
  // A stronger token could make itself another, and a weaker one runs nothing.
  if (token.role != Role::member && token.role != Role::caller)
    field.fail("only a member's token can be limited to agents, or a caller's");
  call.services.store.read([&](Snapshot& db) {
    for (const std::string& name : names) existing_agent(db, token.company.value(), name);
  });
  return names;
}

Token read_new_token(const Call& call, const Field& body) {
  body.allow_only({"role", "company", "name", "expires_in_seconds", "agents"});
  const Token& maker = call.token();
  Token token{
      .id = TokenId::generate(), .role = body.at("role").parsed(parse_role), .created_at = wall_now()};
  if (token.role > maker.role) throw forbidden("role: only an operator can make an operator's token");

  const auto company = body.find("company");
  const bool monitors_instance = token.role == Role::monitor && !company && !maker.company;
  if (token.role != Role::instance_operator && !monitors_instance) {
    token.company = call.visible_company(company ? company->parsed(CompanyId::parse)
                                                 : maker.company.value_or(CompanyId::initial()));
  } else if (company) {
    company->fail("an operator's token is for every company; leave this out, or use the role admin");
  }
  if (const auto agents = body.find("agents")) token.agents = read_token_agents(call, token, *agents);
  if (const auto name = body.find("name")) token.name = read_one_line(*name, kLongestTokenName);
  if (const auto field = body.find("expires_in_seconds"))
    token.expires_at = token.created_at + read_duration(*field, 1, kLongestTokenLifetime);
  // Otherwise a token that expires could make itself a successor that does not.
  if (maker.expires_at)
    token.expires_at = std::min(token.expires_at.value_or(Timestamp::max()), *maker.expires_at);
  return token;
}

Change change_of(const Token& token, const char* action) {
  Change change{.action = action, .target = token.id.str(), .detail = std::string(to_string(token.role))};
  if (token.company) change.companies.insert(*token.company);
  if (!token.name.empty()) change.detail += " " + quote(token.name);
  if (!token.agents.empty())
    change.detail += ", only for " + join({token.agents.begin(), token.agents.end()}, ",");
  if (token.expires_at) change.detail += ", until " + format_timestamp(*token.expires_at);
  return change;
}

http::Response whoami(Call& call) {
  return http::json_response({{"token", token_view(call.token())}, {"version", version()}});
}

http::Response get_companies(Call& call) {
  const Paging paging(call.query());
  return call.services.store.read([&](Snapshot& db) {
    std::vector<Company> companies = list_companies(db);
    std::erase_if(companies, [&](const Company& company) { return !call.token().can_see(company.id); });
    return paging.reply_sorted(
        std::move(companies), [](const Company& company) { return company.id.str(); },
        [&](const Company& company) { return company_view(db, company); });
  });
}

http::Response create_company(Call& call) {
  const Field body = call.body();
  body.allow_only({"id"});
  const CompanyId id = body.at("id").parsed(CompanyId::parse);
  return call.services.store.write([&](Transaction& db) {
    const bool is_new = insert_company(db, id, wall_now());
    if (is_new) audit(db, call, {"company.create", id.str(), {id}});
    const Company company = find_company(db, id).value();
    call.services.event_bus.publish(db, events::PolicyChanged{company.id, company.policy_version});
    return http::json_response(company_view(db, company), is_new ? 201 : 200);
  });
}

void update_quotas(Transaction& db, const Call& call, const Field& body) {
  const QuotaSettings earlier = load_quota_settings(db, call.company());
  QuotaSettings quotas = earlier;
  const auto read = [&](const char* key, std::optional<std::uint64_t>& quota) {
    // As for the cap, a null lifts it.
    if (body.json().contains(key)) quota = kNoQuota;
    if (const auto field = body.find(key)) {
      const std::string text = field->scalar_text();
      quota = field->blamed([&] { return parse_quota(text); });
    }
  };
  read("storage", quotas.company);
  read("caller_storage", quotas.caller);
  if (quotas == earlier) return;
  save_quota_settings(db, call.company(), quotas);
  audit(db, call, {"company.quota", call.company().str(), {call.company()}, describe_quota_settings(quotas)});
}

http::Response update_company(Call& call) {
  const Field body = call.body();
  body.allow_only({"weight", "max_running", "storage", "caller_storage"});
  return call.services.store.write([&](Transaction& db) {
    Company company = find_company(db, call.company()).value();
    Share share = company.share;
    if (const auto weight = body.find("weight"))
      share.weight = static_cast<int>(weight->integer(1, kMaxWeight));
    // Here a null is not the same as no key: it lifts the cap.
    if (body.json().contains("max_running")) share.max_running.reset();
    if (const auto cap = body.find("max_running"))
      share.max_running = static_cast<int>(cap->integer(0, kLargestCap));
    if (std::exchange(company.share, share) != share) {
      save_share(db, company.id, share);
      audit(db, call, {"company.update", company.id.str(), {company.id}, describe_share(share)});
      call.services.event_bus.publish(db, events::ShareChanged{company.id, company.share});
    }
    update_quotas(db, call, body);
    return http::json_response(company_view(db, company));
  });
}

http::Response create_token(Call& call) {
  call.refuse_session();
  const Token token = read_new_token(call, call.body());
  Json view = token_view(token);
  view["secret"] = call.services.store.write([&](Transaction& db) {
    audit(db, call, change_of(token, "token.create"));
    return insert_token(db, token);
  });
  return http::json_response(view, 201);
}

http::Response get_tokens(Call& call) {
  const Paging paging(call.query());
  const std::optional<CompanyId> company = call.company_to_list();
  return paging.reply_sorted(
      call.services.store.read([&](Snapshot& db) { return list_tokens(db, company); }),
      [](const Token& token) { return format_timestamp(token.created_at) + token.id.str(); }, token_view);
}

http::Response delete_token(Call& call) {
  const std::string prefix = parse_id_prefix("id", call.request.parameter("id"));
  const bool keeps_tasks = read_flag(call.query(), "keep_tasks");
  const Json view = call.services.store.write([&](Transaction& db) {
    std::vector<Token> tokens = list_tokens(db, call.token().company);
    std::erase_if(tokens, [&](const Token& token) { return !token.id.str().starts_with(prefix); });
    Token token = only_match(std::move(tokens), prefix, "token", "trimus token list");
    // Also for one that was revoked before, whose tasks were kept then.
    const std::size_t cancelled = keeps_tasks ? 0 : call.services.lifecycle.cancel_tasks_of(db, token);
    if (!token.revoked_at || cancelled > 0) {
      Change change = change_of(token, "token.revoke");
      if (keeps_tasks) change.detail += "; its tasks were kept";
      if (cancelled > 0) change.detail += fmt::format("; tasks cancelled: {}", cancelled);
      audit(db, call, change);  // First, since a token may revoke itself.
      token.revoked_at = token.revoked_at.value_or(wall_now());
      revoke_token(db, token, *token.revoked_at);
    }
    Json revoked = token_view(token);
    revoked["cancelled_tasks"] = cancelled;
    return revoked;
  });
  return http::json_response(view);
}

}  // namespace

std::vector<Route> access_routes() {
  return {
      {"GET", "/v1/whoami", Role::viewer, whoami},
      {"GET", "/v1/companies", Role::viewer, get_companies, {"cursor", "limit"}},
      {"POST", "/v1/companies", Role::instance_operator, create_company},
      {"POST", kCompanyPath, Role::instance_operator, update_company},
      {"POST", "/v1/tokens", Role::admin, create_token},
      {"GET", "/v1/tokens", Role::admin, get_tokens, {"company", "cursor", "limit"}},
      {"DELETE", "/v1/tokens/:id", Role::admin, delete_token, {"keep_tasks"}},
  };
}

}  // namespace trimus::coordinator
