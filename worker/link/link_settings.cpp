#include "worker/link/link_settings.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include "shared/os/files.h"
#include "shared/os/system_error.h"
#include "shared/text/encoding.h"

namespace trimus::worker {
namespace {

// Nothing of it is kept in the directory, where it would be copied with the rest.
std::string boot_id_of(const StateDirectory& state) {
  constexpr const char* kBootId = "/proc/sys/kernel/random/boot_id";
  // With no way to tell, every start passes for one on another host, which only makes it wait.
  const std::string boot = fs::exists(kBootId) ? read_file(kBootId) : to_hex(random_bytes(16));
  struct stat status{};
  checked(::stat(state.path().c_str(), &status), "examine", state.path().native());
  return sha256_hex(fmt::format("{} {} {}", boot, status.st_dev, status.st_ino)).substr(0, 32);
}

}  // namespace

LinkSettings LinkSettings::of(const Identity& identity, const StateDirectory& state,
                              const std::optional<http::Urls>& urls, const Environment& environment) {
  LinkSettings settings{
      .identity = identity, .identity_file = state.identity_file(), .boot_id = boot_id_of(state)};
  for (const http::Url& url : (urls ? *urls : identity.urls).all) {
    settings.coordinators.push_back({.url = url,
                                     .trusted_pem = identity.authorities_pem,
                                     .identity = identity.tls,
                                     .proxy = http::proxy_for(url.endpoint, environment)});
  }
  return settings;
}

}  // namespace trimus::worker
