#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "worker/broker/broker.h"

namespace trimus::worker {

// Empty if it is absent.
std::string header_value(const HeaderList& headers, std::string_view name);

bool carries_key(const HeaderList& from_run, const std::string& placeholder);

// The run's headers, less those about its connection or identity, and with the real credential and the
// worker's `extra` ones. Throws http::Error.
HeaderList headers_for_provider(const HeaderList& from_run, const ProviderApi& api,
                                const Credential& credential, const HeaderList& extra);

// The provider's headers, less those about its connection or session, and without any of `keys`.
HeaderList headers_for_run(const HeaderList& from_provider, const std::vector<std::string>& keys);

// In place of any other of that name.
void set_header(HeaderList& headers, const std::string& name, std::string value);

}  // namespace trimus::worker
