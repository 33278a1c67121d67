#pragma once

#include <string>
#include <vector>

#include "shared/os/environment.h"
#include "worker/broker/provider_api.h"

namespace trimus::worker {

// The headers of `providers.NAME.headers`, with their values.
struct GatewayHeaders {
  HeaderList headers;
  // What gives a value away and is not ordinary text, so that it can be taken out of a model's reply too.
  std::vector<std::string> credentials;

  // `environment` is the worker's own. Throws RunRefused, whose message holds no value.
  static GatewayHeaders resolve(const ProviderConfig& provider, const Environment& environment,
                                const ProviderApi& api, const Credential& credential);
};

}  // namespace trimus::worker
