#pragma once

#include <optional>
#include <string>

#include "coordinator/instance/settings.h"
#include "shared/http/client.h"

namespace trimus::coordinator {

// The operator's certificate and key, which something else renews on disk. One thread at a time may call it.
class PublicCertificate {
 public:
  // Throws InvalidInput, naming the files, unless they hold a matching pair for the URL's host.
  explicit PublicCertificate(PublicSettings settings);

  const http::TlsIdentity& identity() const { return identity_; }
  // The new pair, once the files have changed and are sound. Until then the old one serves: a renewal
  // writes one file before the other.
  std::optional<http::TlsIdentity> reload();

 private:
  http::TlsIdentity read() const;
  void check(const http::TlsIdentity& identity) const;

  PublicSettings settings_;
  http::TlsIdentity identity_;
  std::string complaint_;  // The last that was logged.
};

}  // namespace trimus::coordinator
