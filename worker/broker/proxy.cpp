#include "worker/broker/proxy.h"

namespace trimus::worker {

std::optional<Proxy> proxy_for(const BaseUrl& url, const Environment& environment) {
  return url.tls ? http::proxy_for(url.endpoint, environment) : std::nullopt;
}

}  // namespace trimus::worker
