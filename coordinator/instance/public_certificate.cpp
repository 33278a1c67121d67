#include "coordinator/instance/public_certificate.h"

#include <fmt/core.h>

#include "certs/certificate.h"
#include "certs/server_identity.h"
#include "shared/log/log.h"
#include "shared/os/files.h"
#include "shared/text/units.h"

namespace trimus::coordinator {

PublicCertificate::PublicCertificate(PublicSettings settings)
    : settings_(std::move(settings)), identity_(read()) {
  check(identity_);
}

std::optional<http::TlsIdentity> PublicCertificate::reload() {
  try {
    http::TlsIdentity found = read();
    if (found.certificate_pem == identity_.certificate_pem && found.key_pem == identity_.key_pem)
      return std::nullopt;
    check(found);
    identity_ = std::move(found);
    complaint_.clear();
    log::info("serving a new public certificate, which expires at {}",
              format_timestamp(certs::expiry(identity_.certificate_pem)));
    return identity_;
  } catch (const InvalidInput& error) {
    if (std::exchange(complaint_, error.what()) != error.what())
      log::warn("still serving the previous public certificate: {}", error.what());
    return std::nullopt;
  }
}

http::TlsIdentity PublicCertificate::read() const {
  try {
    return {read_file(settings_.certificate_file, kMiB), read_file(settings_.key_file, kMiB)};
  } catch (const std::system_error& error) {
    throw InvalidInput(std::string("the public certificate cannot be read: ") + error.what());
  }
}

void PublicCertificate::check(const http::TlsIdentity& identity) const {
  try {
    certs::check_server_identity(identity, settings_.url.endpoint.host);
  } catch (const InvalidInput& error) {
    throw InvalidInput(fmt::format("{} and {} cannot serve the public URL: {}",
                                   settings_.certificate_file.string(), settings_.key_file.string(),
                                   error.what()));
  }
  // Refusing would stop the workers' coordinator for the sake of a page.
  if (const Timestamp end = certs::expiry(identity.certificate_pem); end < wall_now()) {
    log::warn("{} expired at {}, so browsers will refuse it; renew it", settings_.certificate_file.string(),
              format_timestamp(end));
  }
}

}  // namespace trimus::coordinator
