#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "shared/model/finding.h"
#include "shared/model/placement.h"
#include "worker/isolation/launcher.h"
#include "worker/settings/device_config.h"

namespace trimus::worker {

inline constexpr const char* kVolumesDirectory = "/volumes";  // In a confined run.

// What a volume must keep clear of, and who uses it.
struct VolumeSurroundings {
  std::filesystem::path home;                  // TRIMUS_HOME. No volume holds it or lies in it.
  std::vector<std::filesystem::path> secret;   // No volume holds one.
  std::vector<std::filesystem::path> trusted;  // The worker uses these. No writable volume holds one.
  std::set<CompanyId> companies;               // Empty if they are not known.
  std::optional<Account> account;              // Whom a root worker's confined runs are.
  // Whom they were by default in the first release. Unset if worker.toml chooses.
  std::optional<Account> former_account;
};

// The directories that worker.toml grants to tasks. Any thread may call it.
class Volumes {
 public:
  // Examines each, and changes nothing.
  Volumes(VolumesConfig config, VolumeSurroundings surroundings);

  // Those that passed, with the companies that this worker serves.
  std::map<std::string, VolumeGrant> offered() const;
  std::vector<Finding> findings() const;
  bool is_writable(const std::string& name) const { return config_.at(name).writable; }

  // Examines an offered volume again, and returns its directory, with no link in the path. If it no longer
  // passes it is withheld, and this throws RunRefused.
  std::filesystem::path open(const std::string& name) const;
  // Offers those of the withheld ones that now pass. The others are left alone, so that an idle worker
  // neither keeps an automounted directory mounted nor hangs on its server.
  void review() const;

 private:
  struct Examined {
    std::optional<VolumeGrant> grant;  // Unless it is withheld.
    Finding finding;
  };

  void record(const std::string& name, Examined result) const;
  std::set<CompanyId> companies_of(const VolumeConfig& volume) const;
  std::filesystem::path examine(const std::string& name) const;
  void check_exposure(const VolumeConfig& volume, const std::filesystem::path& source) const;
  void check_channels(const std::filesystem::path& source) const;
  void claim(const std::string& name, const std::filesystem::path& source) const;
  bool is_formers(const VolumeConfig& volume, const std::filesystem::path& source) const;
  bool is_unclaimed(const VolumeConfig& volume, const std::filesystem::path& source) const;

  VolumesConfig config_;
  VolumeSurroundings surroundings_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, Examined> examined_;     // Guarded by mutex_.
  mutable std::set<std::filesystem::path> unclaimable_;  // Likewise. Root may not give these away, as on NFS.
};

}  // namespace trimus::worker
