#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "shared/json/field.h"
#include "shared/model/ids.h"
#include "shared/model/prices.h"
#include "shared/net/endpoint.h"

namespace trimus::worker {

// Where a provider's API is. The model endpoints are appended to `prefix`.
struct BaseUrl {
  bool tls = true;
  Endpoint endpoint;
  std::string prefix;  // Empty, or a path without a final slash or a final /v1.

  // Throws InvalidInput.
  static BaseUrl parse(std::string_view text);
  std::string str() const;
};

// A header's value, or else the worker's variable that holds it. Either may be a credential.
struct ExtraHeader {
  std::string value;
  std::string variable;
};

// One `[providers.NAME]` table of worker.toml. docs/reference/topics/providers.md describes each key.
struct ProviderConfig {
  std::string name;  // "anthropic" or "openai".
  BaseUrl base_url;
  std::string api_key_env;
  std::string auth_token_env;
  std::optional<std::set<CompanyId>> companies;
  std::optional<std::filesystem::path> ca_file;
  std::chrono::seconds timeout{300};
  std::chrono::seconds patience{300};
  std::map<std::string, ExtraHeader> headers;  // Names are in lower case.
  bool allow_server_tools = false;
  PriceTable prices;
};

// The `[providers]` table.
struct ProvidersConfig {
  ProviderConfig anthropic{.name = "anthropic",
                           .base_url = {.endpoint = {"api.anthropic.com", 443}},
                           .api_key_env = "ANTHROPIC_API_KEY"};
  ProviderConfig openai{
      .name = "openai", .base_url = {.endpoint = {"api.openai.com", 443}}, .api_key_env = "OPENAI_API_KEY"};

  // Throws InvalidInput.
  static ProvidersConfig read(const Field& table);

  // The worker's variables that may hold a provider's credential. No run should inherit one.
  std::set<std::string> key_variables() const;
};

}  // namespace trimus::worker
