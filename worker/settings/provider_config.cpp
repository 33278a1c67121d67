#include "worker/settings/provider_config.h"

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "shared/http/connection.h"
#include "shared/http/url.h"
#include "shared/model/adapter.h"
#include "shared/net/url_parts.h"
#include "shared/text/strings.h"

namespace trimus::worker {
namespace {

bool consists_of(std::string_view text, std::string_view punctuation) {
  return std::ranges::all_of(text, [&](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || punctuation.find(c) != punctuation.npos;
  });
}

std::string parse_variable_name(std::string_view text) {
  // The complaint does not repeat it, since it may be the key itself.
  if (!consists_of(trim(text), "_"))
    throw InvalidInput("must be the name of an environment variable, not the key itself");
  return std::string(trim(text));
}

std::filesystem::path parse_ca_file(std::string_view text) {
  std::filesystem::path file(trim(text));
  std::error_code ignored;
  if (!file.is_absolute() || !std::filesystem::is_regular_file(file, ignored))
    throw InvalidInput(quote(text) + " is not the absolute path of a file; name one with PEM certificates");
  return file;
}

ExtraHeader read_extra_header(const std::string& name, const Field& field) {
  if (name == "content-type" || name == "content-encoding" || name == "accept-encoding")
    field.fail("is set by the broker; leave it out");
  ExtraHeader header;
  if (field.json().is_object()) {
    field.allow_only({"env"});
    header.variable = field.at("env").parsed(parse_variable_name);
  } else if (field.json().is_string()) {
    header.value = trim(field.text());
  }
  if (header.value.empty() && header.variable.empty())
    field.fail(R"(must be a string that is not empty, or { env = "VARIABLE" })");
  field.blamed([&] { http::check_header(name, header.value); });
  return header;
}

void read_extra_headers(const Field& table, ProviderConfig& config) {
  // No complaint here repeats what it was given, which may be "Name: credential" in one string.
  if (!table.json().is_object()) table.fail(R"(must be a table, as in { X-Team = "research" })");
  for (const auto& [name, field] : table.entries()) {
    if (!consists_of(name, "-_.")) table.fail("a header's name holds only letters, digits and - _ .");
    const std::string lower = to_lower(name);
    if (!config.headers.emplace(lower, read_extra_header(lower, field)).second) field.fail("is given twice");
  }
}

void read_provider(const Field& table, ProviderConfig& config) {
  table.allow_only({"base_url", "api_key_env", "auth_token_env", "companies", "ca_file", "timeout",
                    "patience", "headers", "allow_server_tools", "prices"});
  if (const auto field = table.find("base_url")) config.base_url = field->parsed(BaseUrl::parse);
  if (const auto field = table.find("api_key_env")) config.api_key_env = field->parsed(parse_variable_name);
  if (const auto field = table.find("auth_token_env"))
    config.auth_token_env = field->parsed(parse_variable_name);
  if (const auto field = table.find("companies")) {
    config.companies.emplace();
    for (const std::string& word : field->words())
      config.companies->insert(field->blamed([&] { return CompanyId::parse(word); }));
  }
  if (const auto field = table.find("ca_file")) {
    config.ca_file = field->parsed(parse_ca_file);
    if (!config.base_url.tls) field->fail("has no effect, since base_url is not https://");
  }
  if (const auto field = table.find("timeout")) {
    config.timeout = field->duration();
    if (config.timeout < std::chrono::seconds(1) || config.timeout > std::chrono::hours(24))
      field->fail("must be from 1s to 24h");
  }
  if (const auto field = table.find("patience")) {
    config.patience = field->duration();
    if (config.patience > std::chrono::hours(24)) field->fail("must be from 0 to 24h");
  }
  if (const auto field = table.find("headers")) read_extra_headers(*field, config);
  if (const auto field = table.find("allow_server_tools")) config.allow_server_tools = field->boolean();
  for (const auto& [model, prices] : table.section("prices").entries()) {
    prices.allow_only(Prices::keys());
    config.prices[model] = Prices::read(prices);
  }
}

}  // namespace

BaseUrl BaseUrl::parse(std::string_view text) {
  const UrlParts url = UrlParts::parse(text);
  if (!url.is_web()) throw InvalidInput("must start with https:// or http://");
  if (url.login || !url.query.empty() || !url.fragment.empty())
    throw InvalidInput("must hold no login, query or fragment; write https://HOST[:PORT][/PATH]");
  std::string_view prefix = url.path;
  if (prefix.ends_with('/')) prefix.remove_suffix(1);
  // OpenAI's own tools have it in the base URL, and Anthropic's do not.
  if (prefix.ends_with("/v1")) prefix.remove_suffix(3);
  if (!consists_of(prefix, "/-._~%:")) throw InvalidInput("has a path that needs percent-encoding");
  return {url.scheme == "https", url.endpoint(), std::string(prefix)};
}

std::string BaseUrl::str() const {
  return http::Url{.endpoint = endpoint, .uses_tls = tls}.origin() + prefix;
}

ProvidersConfig ProvidersConfig::read(const Field& table) {
  table.allow_only({"anthropic", "openai"});
  ProvidersConfig config;
  read_provider(table.section("anthropic"), config.anthropic);
  read_provider(table.section("openai"), config.openai);
  return config;
}

std::set<std::string> ProvidersConfig::key_variables() const {
  std::set<std::string> names{anthropic.api_key_env, anthropic.auth_token_env, openai.api_key_env,
                              openai.auth_token_env};
  for (const AgentCli cli : agent_clis())
    names.insert(provider_of(cli).secret_names.begin(), provider_of(cli).secret_names.end());
  for (const ProviderConfig* provider : {&anthropic, &openai}) {
    for (const auto& [name, header] : provider->headers) names.insert(header.variable);
  }
  names.erase("");
  return names;
}

}  // namespace trimus::worker
