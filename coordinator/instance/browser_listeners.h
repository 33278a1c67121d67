#pragma once

#include <memory>
#include <string>
#include <vector>

#include "coordinator/http/call.h"
#include "coordinator/http/site.h"
#include "coordinator/instance/settings.h"

namespace trimus::coordinator {

// The listeners that spare browsers the private CA: plain HTTP on loopback, and the operator's certificate.
class BrowserListeners {
 public:
  // Binds them. `private_names` are those in the private listener's certificate.
  BrowserListeners(const Settings& settings, const std::vector<std::string>& private_names);
  ~BrowserListeners();

  const Site& private_site() const { return private_site_; }

  // Each serves a copy of `services`.
  void start(const Services& services);
  // As http::Server::stop.
  void stop();

 private:
  struct Entrance;
  void open_loopback(const Settings& settings);
  void open_public(const PublicSettings& settings, const http::UnauthenticatedLimits& unauthenticated);

  Site private_site_;
  std::vector<std::unique_ptr<Entrance>> entrances_;
};

}  // namespace trimus::coordinator
