#include "worker/broker/gateway_headers.h"

#include <fmt/core.h>

#include "shared/http/connection.h"
#include "shared/model/secret_spellings.h"
#include "shared/text/strings.h"
#include "worker/broker/headers.h"
#include "worker/run/run_refused.h"

namespace trimus::worker {
namespace {

// A label such as "research" or "anthropic" may well stand in what a model writes, which must arrive intact.
bool is_too_plain_for_a_credential(std::string_view text) {
  constexpr std::size_t kLongestLabel = 15;
  constexpr std::size_t kShortestRandomWord = 8;
  return text.size() <= kLongestLabel && !has_random_word(text, kShortestRandomWord);
}

void add_credentials_in(const std::string& value, bool is_from_variable, std::vector<std::string>& found) {
  // After a scheme such as "Bearer", the token may come back alone.
  for (const std::string& part : {value, value.substr(value.find(' ') + 1)}) {
    for (Spelling& spelling : spellings_of(part)) {
      if (spelling.is_ordinary || spelling.is_base64) continue;
      if (is_from_variable || !is_too_plain_for_a_credential(spelling.text))
        found.push_back(std::move(spelling.text));
    }
  }
}

std::string value_of(const std::string& name, const ExtraHeader& header, const Environment& environment) {
  if (header.variable.empty()) return header.value;
  const std::optional<std::string> value = variable(environment, header.variable);
  if (!value) throw InvalidInput("the worker has no variable " + header.variable + "; restart it with one");
  http::check_header(name, *value);
  return *value;
}

}  // namespace

GatewayHeaders GatewayHeaders::resolve(const ProviderConfig& provider, const Environment& environment,
                                       const ProviderApi& api, const Credential& credential) {
  HeaderList for_credential;
  api.add_credential(credential, for_credential);
  GatewayHeaders resolved;
  for (const auto& [name, header] : provider.headers) {
    try {
      if (name == for_credential.front().first)
        throw InvalidInput("that header carries " + credential.origin + "; leave it out of worker.toml");
      const std::string value = value_of(name, header, environment);
      resolved.headers.emplace_back(name, value);
      add_credentials_in(value, !header.variable.empty(), resolved.credentials);
    } catch (const InvalidInput& error) {
      throw RunRefused({reason::kProviderAuth,
                        fmt::format("providers.{}.headers.{}: {}", provider.name, name, error.what())});
    }
  }
  return resolved;
}

}  // namespace trimus::worker
