#include "worker/broker/provider_api.h"

#include <stdexcept>

namespace trimus::worker {

const ProviderApi& api_of(const ModelProvider& provider) {
  for (const ProviderApi* api : {&anthropic_api(), &openai_api()}) {
    if (api->provider.name == provider.name) return *api;
  }
  throw std::logic_error("the broker has no API for " + std::string(provider.name));
}

}  // namespace trimus::worker
