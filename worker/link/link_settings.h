#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "shared/os/environment.h"
#include "worker/host/identity.h"
#include "worker/host/state_directory.h"

namespace trimus::worker {

// Who this process is to its coordinator, and how it gets there.
struct LinkSettings {
  Identity identity;
  std::filesystem::path identity_file;
  std::vector<http::ClientOptions> coordinators;
  std::string boot_id;  // See protocol::Hello.

  // `urls` are in place of those that the host joined at. Throws InvalidInput for a malformed HTTPS_PROXY.
  static LinkSettings of(const Identity& identity, const StateDirectory& state,
                         const std::optional<http::Urls>& urls, const Environment& environment);
};

}  // namespace trimus::worker
