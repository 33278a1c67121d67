#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "shared/http/client.h"
#include "shared/model/ids.h"
#include "shared/time/clock.h"

// Keys are P-256, and everything is passed as PEM. OpenSSL failures are std::runtime_error; PEM that does
// not parse is InvalidInput.
namespace trimus::certs {

// An instance's private certificate authority. Any thread may issue.
class Authority {
 public:
  static Authority create(Timestamp now);
  Authority(std::string certificate_pem, std::string key_pem);

  // A new key and a chain that ends with the authority, so that a joining host can check its fingerprint.
  // Each name is a DNS name or an address. It cannot be used as a client's.
  http::TlsIdentity issue_server(const std::vector<std::string>& names, Timestamp now,
                                 std::chrono::seconds lifetime) const;

  // Takes only the public key from the request, whose signature must hold. It cannot be used as a server's.
  std::string issue_worker(std::string_view request_pem, const WorkerId& worker, Timestamp now,
                           std::chrono::seconds lifetime) const;

  const std::string& certificate_pem() const { return certificate_pem_; }
  const std::string& key_pem() const { return key_pem_; }

 private:
  std::string certificate_pem_;
  std::string key_pem_;
};

// Whom a certificate of issue_worker() is for, given its URI.
std::optional<WorkerId> worker_named_by(std::string_view uri);

}  // namespace trimus::certs
