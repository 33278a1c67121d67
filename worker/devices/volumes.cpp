#include "worker/devices/volumes.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <deque>

#include "shared/log/log.h"
#include "shared/os/files.h"
#include "shared/os/system_error.h"
#include "shared/text/strings.h"
#include "worker/devices/permissions.h"
#include "worker/isolation/container/nested_mounts.h"
#include "worker/isolation/sandbox_root.h"
#include "worker/settings/sandbox_config.h"

namespace trimus::worker {
namespace {

constexpr int kMostLinks = 40;  // As in the kernel.
constexpr const char* kChooseAnother = "give the volume a directory of its own";
// Whoever can write beneath one of these can soon run code as the worker, or as root.
constexpr const char* kSystemDirectories[] = {"/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64", "/boot"};

bool is_same(const fs::path& one, const fs::path& other) {
  std::error_code absent;
  return fs::equivalent(one, other, absent);
}

// Whether following the path looks up a name in `outer`, whichever link leads there. By inode, so that a bind
// mount is no way round it.
bool lies_beneath(const fs::path& inner, const fs::path& outer) {
  std::deque<fs::path> names(inner.begin(), inner.end());
  fs::path reached;
  for (int links = 0; !names.empty();) {
    if (is_same(reached, outer)) return true;
    const fs::path next = reached / names.front();
    names.pop_front();
    std::error_code no_link;
    const fs::path target = fs::read_symlink(next, no_link);
    if (no_link || ++links > kMostLinks) {
      reached = next;
    } else {
      names.insert(names.begin(), target.begin(), target.end());
    }
  }
  return false;
}

bool holds(const fs::path& outer, const fs::path& inner) {
  return is_same(outer, inner) || lies_beneath(inner, outer);
}

std::string describe(const VolumeConfig& volume, const std::set<CompanyId>& companies) {
  std::vector<std::string> names;
  names.reserve(companies.size());
  for (const CompanyId& company : companies) names.push_back(company.str());
  return fmt::format("{}, {}{}{}", printable(volume.path.native()),
                     volume.writable ? "writable" : "read-only", names.empty() ? "" : ", for ",
                     join(names, ", "));
}

Finding broken_row(const std::string& name, const VolumeConfig& volume, const Unfit& unfit) {
  return {.clause = "volume",
          .detail = fmt::format("{}: {} {}", name, printable(volume.path.native()), unfit.what()),
          .remedy = unfit.remedy};
}

}  // namespace

Volumes::Volumes(VolumesConfig config, VolumeSurroundings surroundings)
    : config_(std::move(config)), surroundings_(std::move(surroundings)) {
  review();
}

void Volumes::review() const {
  const auto in_order = offered();
  for (const auto& [name, volume] : config_) {
    if (in_order.contains(name)) continue;
    try {
      const std::set<CompanyId> companies = companies_of(volume);
      check_channels(examine(name));
      record(name, {VolumeGrant{volume.writable, companies},
                    {.clause = "volume",
                     .status = Finding::Status::held,
                     .detail = fmt::format("{}: {}", name, describe(volume, companies))}});
    } catch (const Unfit& unfit) {
      record(name, {.finding = broken_row(name, volume, unfit)});
    }
  }
}

void Volumes::record(const std::string& name, Examined result) const {
  const std::lock_guard lock(mutex_);
  examined_[name] = std::move(result);
}

std::map<std::string, VolumeGrant> Volumes::offered() const {
  const std::lock_guard lock(mutex_);
  std::map<std::string, VolumeGrant> grants;
  for (const auto& [name, result] : examined_) {
    if (result.grant) grants.emplace(name, *result.grant);
  }
  return grants;
}

std::vector<Finding> Volumes::findings() const {
  const std::lock_guard lock(mutex_);
  std::vector<Finding> rows;
  rows.reserve(examined_.size());
  for (const auto& [name, result] : examined_) rows.push_back(result.finding);
  return rows;
}

fs::path Volumes::open(const std::string& name) const {
  try {
    fs::path source = examine(name);
    claim(name, source);
    return source;
  } catch (const Unfit& unfit) {
    record(name, {.finding = broken_row(name, config_.at(name), unfit)});
    throw RunRefused(
        {reason::kVolumeUnavailable, fmt::format("the directory of the volume {} {}; on the worker, {}",
                                                 quote(name), unfit.what(), unfit.remedy)});
  }
}

void Volumes::claim(const std::string& name, const fs::path& source) const {
  if (!surroundings_.account) return;
  const Account& account = *surroundings_.account;
  try {
    if (is_unclaimed(config_.at(name), source)) {
      checked(::chown(source.c_str(), account.user, account.group), "hand over", source.native());
    } else if (surroundings_.former_account && is_formers(config_.at(name), source)) {
      hand_over_files_of(source, *surroundings_.former_account, account);
    } else {
      return;
    }
  } catch (const std::system_error& error) {
    const std::lock_guard lock(mutex_);
    unclaimable_.insert(source);
    throw Unfit(fmt::format("cannot be given to uid {}, which tasks run as: {}", account.user,
                            error.code().message()),
                fmt::format("run `chown -R {}:{}` on it", account.user, account.group));
  }
  log::info("the volume {} now belongs to uid {}, which tasks run as", name, account.user);
}

std::set<CompanyId> Volumes::companies_of(const VolumeConfig& volume) const {
  const std::set<CompanyId>& served = surroundings_.companies;
  if (served.empty()) return volume.companies;
  if (volume.for_all_companies || (volume.companies.empty() && served.size() == 1)) return served;
  std::set<CompanyId> granted = volume.companies;
  std::erase_if(granted, [&](const CompanyId& company) { return !served.contains(company); });
  if (granted.empty()) {
    throw Unfit("is granted to no company that this worker serves",
                R"(name one in the volume's `companies`, or "*" for all)");
  }
  return granted;
}

fs::path Volumes::examine(const std::string& name) const {
  const VolumeConfig& volume = config_.at(name);
  std::error_code error;
  fs::path source = fs::canonical(volume.path, error);
  if (error) throw Unfit("cannot be opened: " + error.message(), "create or mount it, for the worker's user");
  if (!fs::is_directory(source, error)) throw Unfit("is not a directory", kChooseAnother);
  check_exposure(volume, source);

  const std::optional<Account>& account = surroundings_.account;
  const int rights = R_OK | X_OK | (volume.writable ? W_OK : 0);
  if (confined_runs_may(rights, source, account) || is_unclaimed(volume, source) ||
      is_formers(volume, source))
    return source;
  const Account user = account.value_or(Account{::geteuid(), ::getegid()});
  if (!volume.writable) {
    throw Unfit(fmt::format("cannot be read by uid {}, which tasks run as", user.user),
                "run `chmod -R o+rX` on it, or give it to that user");
  }
  if (::access(source.c_str(), W_OK) != 0 && errno == EROFS) {
    throw Unfit("is mounted read-only",
                "mount it writable; under systemd, add it to the unit's ReadWritePaths=");
  }
  throw Unfit(fmt::format("cannot be written by uid {}, which tasks run as", user.user),
              fmt::format("run `chown -R {}:{}` on it", user.user, user.group));
}

void Volumes::check_exposure(const VolumeConfig& volume, const fs::path& source) const {
  if (const auto why = path_objection(source)) throw Unfit(*why, kChooseAnother);
  if (holds(source, surroundings_.home) || holds(surroundings_.home, source)) {
    throw Unfit("would expose TRIMUS_HOME, which holds the worker's key and other runs' output",
                kChooseAnother);
  }
  for (const fs::path& path : surroundings_.secret) {
    if (holds(source, path)) throw Unfit("would expose the worker's " + quote(path.native()), kChooseAnother);
  }
  // A task could put a link in its place, and the next would get whatever that leads to.
  for (const auto& [name, other] : config_) {
    if (other.writable && lies_beneath(volume.path, other.path))
      throw Unfit("lies inside the writable volume " + quote(name), kChooseAnother);
    if (!other.writable || volume.writable || !holds(source, other.path)) continue;
    // The same goes for what is mounted beneath a read-only one, since Docker is given each by its path.
    for (const Mount& nested : with_nested_mounts({source, source})) {
      if (!lies_beneath(nested.source, other.path)) continue;
      throw Unfit(fmt::format("holds the mount {}, which lies inside the writable volume {}",
                              quote(nested.source.native()), quote(name)),
                  "mount that elsewhere, as a volume of its own");
    }
  }
  if (!volume.writable) return;
  for (const fs::path& path : surroundings_.trusted) {
    if (holds(source, path))
      throw Unfit("would let tasks change " + quote(path.native()) + ", which the worker uses",
                  kChooseAnother);
  }
  for (const char* system : kSystemDirectories) {
    if (holds(system, source)) throw Unfit(fmt::format("would let tasks change {}", system), kChooseAnother);
  }
}

void Volumes::check_channels(const fs::path& source) const {
  // Where tasks write, the search would let one of them withhold the volume from all.
  const auto is_written = [&](const auto& entry) {
    return entry.second.writable && holds(source, entry.second.path);
  };
  if (std::ranges::any_of(config_, is_written)) return;
  if (const auto channel = find_channel(source)) {
    throw Unfit("holds the socket or pipe " + quote(channel->native()) +
                    ", through which a task could reach the host",
                "remove that");
  }
}

// The directory was given to the worker's runs, and so goes with them. One that anyone may write has other
// users too, whose files must stay theirs.
bool Volumes::is_formers(const VolumeConfig& volume, const fs::path& source) const {
  if (const std::lock_guard lock(mutex_); unclaimable_.contains(source)) return false;
  struct stat directory{};
  return volume.writable && surroundings_.former_account && ::stat(source.c_str(), &directory) == 0 &&
         directory.st_uid == surroundings_.former_account->user && (directory.st_mode & S_IWOTH) == 0 &&
         ::access(source.c_str(), W_OK) == 0;
}

// As root's `mkdir` leaves it. Nothing can be lost by giving such a directory away.
bool Volumes::is_unclaimed(const VolumeConfig& volume, const fs::path& source) const {
  struct stat directory{};
  std::error_code unreadable;
  return volume.writable && surroundings_.account && ::stat(source.c_str(), &directory) == 0 &&
         directory.st_uid == 0 && ::access(source.c_str(), W_OK) == 0 &&
         !confined_runs_may(R_OK | W_OK | X_OK, source, surroundings_.account) &&
         fs::is_empty(source, unreadable);
}

}  // namespace trimus::worker
