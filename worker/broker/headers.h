#pragma once

#include <string>
#include <string_view>

#include "worker/broker/broker.h"

namespace trimus::worker {

// Empty if it is absent.
std::string header_value(const HeaderList& headers, std::string_view name);

bool carries_key(const HeaderList& from_run, const std::string& placeholder);

// The run's headers, less those about its connection or identity, and with the real credential. Throws
// http::Error.
HeaderList headers_for_provider(const HeaderList& from_run, const ProviderApi& api,
                                const Credential& credential);

// The provider's headers, less those about its connection or session, and without the credential.
HeaderList headers_for_run(const HeaderList& from_provider, const Credential& credential);

}  // namespace trimus::worker
