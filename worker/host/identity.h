#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>

#include "shared/http/client.h"
#include "shared/model/ids.h"

namespace trimus::worker {

inline constexpr const char* kHowToEnrolAgain =
    "to enrol again, run `trimus worker invite`, then run the line that it prints on this host with --force";

// The coordinator will not serve this identity here, however often the worker is restarted.
class EnrolmentEnded : public std::runtime_error {
 public:
  static constexpr int kExitStatus = 78;  // EX_CONFIG.
  using std::runtime_error::runtime_error;
};

// What enrolment leaves on a host. It is one file, so that key, certificate and trust only change together.
struct Identity {
  WorkerId worker;
  std::string name;
  std::set<CompanyId> companies;
  http::Urls urls;
  std::string authorities_pem;
  http::TlsIdentity tls;
  std::string invitation;           // A hash of the line that it joined with.
  std::filesystem::path directory;  // Where it joined.

  // What marks this worker's cgroups and containers, when it runs from `state_directory`. A copy on the same
  // host has a mark of its own, so that it does not take the original's runs for its leftovers.
  WorkerId mark_in(const std::filesystem::path& state_directory) const;

  // Throws InvalidInput if the file is missing, damaged or from a newer version.
  static Identity load(const std::filesystem::path& file);
  static std::optional<Identity> load_if_sound(const std::filesystem::path& file);
  void save(const std::filesystem::path& file) const;
};

}  // namespace trimus::worker
