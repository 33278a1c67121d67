#pragma once

#include <optional>
#include <string>

#include "shared/http/url.h"
#include "shared/model/ids.h"
#include "shared/os/environment.h"
#include "shared/os/files.h"

// Which coordinator the client speaks to, and as whom. Bad or missing settings are InvalidInput.
namespace trimus::cli {

struct Profile {
  http::Urls urls;
  fs::path ca_file;
  std::string token;
  std::optional<CompanyId> company;  // Unset, the token's own is used.

  std::string to_toml() const;
};

// Whether any variable that trimus_home() goes by is set.
bool has_trimus_home(const Environment& environment);

// $XDG_CONFIG_HOME/trimus/client.toml, or the same under ~/.config. Nothing if neither variable is set.
std::optional<fs::path> own_profile_path(const Environment& environment);

// The file named by TRIMUS_CONFIG, else the user's own, else that of a running `trimus dev`.
std::optional<fs::path> find_profile(const Environment& environment);

// That file, with TRIMUS_URL, TRIMUS_CA_FILE, TRIMUS_TOKEN and TRIMUS_COMPANY over it.
Profile load_profile(const Environment& environment);

// One file alone. A relative `ca_file` starts from the file's directory.
Profile read_profile(const fs::path& file);

// Trims it, and refuses what could not stand in a header. The complaint never repeats it.
std::string parse_token(std::string_view text);

// Lets clients with the same TRIMUS_HOME find a profile for as long as this object lives. It rests on a lock,
// so the announcement ends with the process, however that ends.
class ProfileAnnouncement {
 public:
  ProfileAnnouncement(const Environment& environment, const fs::path& profile);
  ProfileAnnouncement(const ProfileAnnouncement&) = delete;
  ProfileAnnouncement& operator=(const ProfileAnnouncement&) = delete;
  ~ProfileAnnouncement();

 private:
  fs::path path_;
  UniqueFd lock_;
};

}  // namespace trimus::cli
