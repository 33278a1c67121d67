#pragma once

#include <string>

#include "shared/http/client.h"

namespace trimus::certs {

// For a certificate that another authority issued. Throws InvalidInput unless the key is its own, it names
// `host`, and TLS can be served with it.
void check_server_identity(const http::TlsIdentity& identity, const std::string& host);

}  // namespace trimus::certs
