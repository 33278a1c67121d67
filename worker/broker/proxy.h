#pragma once

#include <optional>

#include "shared/http/proxy.h"
#include "worker/settings/provider_config.h"

namespace trimus::worker {

using http::Proxy;

// As http::proxy_for. Plain HTTP never uses a proxy.
std::optional<Proxy> proxy_for(const BaseUrl& url, const Environment& environment);

}  // namespace trimus::worker
