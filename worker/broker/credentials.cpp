#include <fmt/core.h>

#include "worker/broker/broker.h"
#include "worker/run/run_refused.h"

namespace trimus::worker {
namespace {

using Kind = Credential::Kind;

// Where a run's credential may come from.
struct CredentialSources {
  const ProviderApi& api;
  const CompanyId& company;
  const Environment& secrets;
  const ProviderConfig& provider;
  const Environment& worker_environment;
  std::size_t companies_served;
};

Kind kind_of(const ProviderApi& api, std::string_view name, std::string_view value, Kind otherwise) {
  return api.is_oauth_token != nullptr && api.is_oauth_token(name, value) ? Kind::oauth_token : otherwise;
}

std::optional<Credential> company_credential(const CredentialSources& sources) {
  for (const std::string& name : sources.api.provider.secret_names) {
    const auto value = variable(sources.secrets, name);
    if (!value) continue;
    const Kind by_name = name.ends_with("_API_KEY") ? Kind::api_key : Kind::bearer_token;
    return Credential{kind_of(sources.api, name, *value, by_name), *value, "the company's secret " + name,
                      "replace it with `trimus secret set " + name + "`"};
  }
  return std::nullopt;
}

std::optional<Credential> worker_credential(const CredentialSources& sources) {
  // The token comes first because its variable has no default: whoever named one meant it.
  for (const auto& [name, by_setting] : {std::pair(sources.provider.auth_token_env, Kind::bearer_token),
                                         std::pair(sources.provider.api_key_env, Kind::api_key)}) {
    const auto value = variable(sources.worker_environment, name);
    if (!value) continue;
    return Credential{
        kind_of(sources.api, name, *value, by_setting), *value, "the worker's " + name,
        fmt::format(
            "restart the worker with a good one, or give the company its own with `trimus secret set {}`",
            sources.api.provider.secret_names.front())};
  }
  return std::nullopt;
}

bool is_lent(const CredentialSources& sources) {
  const auto& companies = sources.provider.companies;
  return companies ? companies->contains(sources.company) : sources.companies_served <= 1;
}

Failure how_to_supply(const CredentialSources& sources) {
  const std::string& provider = sources.provider.name;
  std::string message = fmt::format(
      "there is no {} credential for this task; an admin supplies one with `trimus secret set {}`. A "
      "member's task gets it only if it is set with --any-task, or through an agent that holds it",
      provider, sources.api.provider.secret_names.front());
  if (!is_lent(sources)) {
    message += fmt::format(". This worker lends its own key only to the companies in providers.{}.companies",
                           provider);
  } else if (!sources.provider.api_key_env.empty()) {
    message += fmt::format(". Or start the worker with {} set", sources.provider.api_key_env);
  }
  return {reason::kProviderAuth, message};
}

// A key that the worker's environment pairs with a gateway is that gateway's, and must not go to the
// provider.
void refuse_if_for_elsewhere(const CredentialSources& sources, const Credential& credential) {
  const ProviderConfig& provider = sources.provider;
  const ProvidersConfig defaults;
  const ProviderConfig& usual = defaults.*sources.api.config;
  const bool is_configured = provider.base_url.str() != usual.base_url.str() ||
                             provider.api_key_env != usual.api_key_env || !provider.auth_token_env.empty();
  const char* name = sources.api.base_url_variable;
  const auto url = variable(sources.worker_environment, name);
  if (is_configured || !url || (*url + "/").starts_with(usual.base_url.str() + "/")) return;
  throw RunRefused(
      {reason::kProviderAuth,
       fmt::format("{} is not sent to {}, since the worker's {} names another server; put that in "
                   "providers.{}.base_url in worker.toml, or unset it",
                   credential.origin, usual.base_url.str(), name, provider.name)});
}

}  // namespace

Credential Brokers::choose_credential(const ProviderApi& api, const CompanyId& company,
                                      const Environment& secrets) const {
  const CredentialSources sources{api,          company,          secrets, config_.*api.config,
                                  environment_, companies_served_};
  if (auto credential = company_credential(sources)) return *std::move(credential);
  auto credential = is_lent(sources) ? worker_credential(sources) : std::nullopt;
  if (!credential) throw RunRefused(how_to_supply(sources));
  refuse_if_for_elsewhere(sources, *credential);
  return *std::move(credential);
}

}  // namespace trimus::worker
