#include "worker/isolation/native/public_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <set>

#include "shared/log/log.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/isolation/native/credential_screen.h"
#include "worker/isolation/native/package_files.h"
#include "worker/isolation/tools.h"

namespace trimus::worker {
namespace {

// No package records these files, or a host adjusts them and programs fail without them.
constexpr const char* kPublicPlaces[] = {
    // The linker, and the choice among programs.
    "/etc/ld.so.cache", "/etc/ld-musl-*.path", "/etc/alternatives", "/etc/shells",
    // Certificate authorities and ciphers.
    "/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/pki/tls/certs",
    "/etc/pki/tls/cert.pem", "/etc/pki/tls/openssl.cnf", "/etc/pki/ca-trust/extracted",
    "/etc/ca-certificates/extracted", "/etc/crypto-policies",
    // Tables and indexes.
    "/etc/os-release", "/etc/debian_version", "/etc/protocols", "/etc/services", "/etc/mime.types",
    "/etc/inputrc", "/etc/papersize", "/etc/xml", "/etc/sgml", "/etc/fonts", "/var/cache/fontconfig",
    "/var/cache/man/index.db", "/var/lib/dpkg/status",
    // Languages.
    "/etc/java", "/etc/java-*-openjdk", "/etc/python3/debian_config", "/etc/texmf", "/var/lib/texmf",
    "/var/lib/ghc", "/var/lib/aspell"};

// These stay out even if a package shipped them, as a company's own package may.
constexpr const char* kWithheld[] = {
    // Where credentials are kept.
    "*/private/*", "*gitconfig", "*/pip.conf", "*npmrc", "*netrc", "*.key", "*.keytab", "*.p12", "*.pfx",
    "*shadow", "*shadow-", "*htpasswd", "*/credentials*", "/etc/apt/auth.conf*", "/etc/apt/sources.list*",
    "/etc/yum.repos.d/*", "/etc/docker/*", "/etc/trimus/*", "/etc/ssh/*", "/etc/environment*",
    // What describes the host, or would steer the run: a login shell would lose its PATH to /etc/profile.
    "/etc/machine-id", "/etc/fstab", "/etc/localtime", "/etc/timezone", "/etc/profile", "/etc/ld.so.preload",
    "/etc/claude-code/*", "/etc/codex/*"};

constexpr const char* kLinkableDirectories[] = {"/usr", "/bin", "/sbin", "/lib", "/lib64"};
constexpr std::size_t kLargestPublicFile = 64 * kMiB;
constexpr mode_t kListable = S_IROTH | S_IXOTH;

bool is_withheld(const fs::path& name) {
  return std::ranges::any_of(kWithheld,
                             [&](const char* pattern) { return matches_glob(pattern, name.native()); });
}

// A file or link, under the host's name for it.
struct HostFile {
  fs::path name;
  fs::path source;
  struct stat status;
};

class HostFiles {
 public:
  explicit HostFiles(const fs::path& host) : root_(fs::canonical(host)) {}

  fs::path source_of(const fs::path& name) const { return root_ / name.relative_path(); }

  // All at or beneath `name` that everyone can find. Only a link at `name` itself is followed.
  std::vector<HostFile> beneath(const fs::path& name) const {
    std::vector<HostFile> found;
    std::error_code absent;
    const fs::path source = fs::canonical(source_of(name), absent);
    if (absent) return found;
    for (fs::path above = source.parent_path(); above != root_ && above.has_relative_path();
         above = above.parent_path()) {
      if ((fs::status(above, absent).permissions() & fs::perms::others_exec) == fs::perms::none) return found;
    }
    add(name, source, found);
    return found;
  }

  std::vector<fs::path> public_places() const {
    std::vector<fs::path> names;
    for (const fs::path pattern : kPublicPlaces) {
      if (pattern.native().find('*') == std::string::npos) {
        names.push_back(pattern);
        continue;
      }
      std::error_code absent;
      for (const fs::directory_entry& entry :
           fs::directory_iterator(source_of(pattern.parent_path()), absent)) {
        fs::path name = pattern.parent_path() / entry.path().filename();
        if (matches_glob(pattern.native(), name.native())) names.push_back(std::move(name));
      }
    }
    return names;
  }

 private:
  static void add(const fs::path& name, const fs::path& source, std::vector<HostFile>& found) {
    struct stat status{};
    if (::lstat(source.c_str(), &status) != 0) return;
    if (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)) found.push_back({name, source, status});
    if (!S_ISDIR(status.st_mode) || (status.st_mode & kListable) != kListable) return;
    std::error_code gone;
    for (const fs::directory_entry& entry : fs::directory_iterator(source, gone))
      add(name / entry.path().filename(), entry, found);
  }

  fs::path root_;
};

// What is checked is what is passed on, so a file that changes meanwhile cannot slip through.
class Selection {
 public:
  explicit Selection(const PublicFileSink& sink) : sink_(sink) {}

  // With no digest, any content will do.
  void offer_file(const HostFile& file, std::string_view digest = {}) {
    if (taken_.contains(file.name) || is_withheld(file.name)) return;
    const UniqueFd fd(::open(file.source.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    struct stat status{};
    if (!fd || ::fstat(fd.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
        (status.st_mode & S_IROTH) == 0 || std::cmp_greater(status.st_size, kLargestPublicFile)) {
      return;
    }
    const std::string content = read_all(fd.get(), kLargestPublicFile, file.name.native());
    if (!digest.empty() && !has_digest(content, digest))
      return log::debug("sandboxes lack {}: it is not as its package shipped it", file.name.native());
    if (shows_credential(content))
      return log::debug("sandboxes lack {}: it seems to hold a credential", file.name.native());
    sink_.file(file.name, content, (status.st_mode & S_IXOTH) != 0);
    taken_.insert(file.name);
  }

  // Unless it is in a public place, it must lead to something that the sandbox has.
  void offer_link(const HostFile& link, bool is_public) {
    std::error_code gone;
    const fs::path target = fs::read_symlink(link.source, gone);
    if (gone || taken_.contains(link.name) || is_withheld(link.name)) return;
    if (!is_public && !has((link.name.parent_path() / target).lexically_normal())) return;
    sink_.link(link.name, target);
    taken_.insert(link.name);
  }

 private:
  bool has(const fs::path& path) const {
    const auto next = taken_.lower_bound(path);
    return (next != taken_.end() && contains(path, *next)) ||
           std::ranges::any_of(kLinkableDirectories,
                               [&](const char* outer) { return contains(outer, path); });
  }

  const PublicFileSink& sink_;
  std::set<fs::path> taken_;
};

}  // namespace

void read_public_files(const fs::path& host, const PublicFileSink& sink) {
  const HostFiles files(host);
  Selection selection(sink);
  std::vector<HostFile> generated;
  for (const fs::path& place : files.public_places())
    std::ranges::move(files.beneath(place), std::back_inserter(generated));
  for (const HostFile& file : generated) selection.offer_file(file);
  for (const auto& [name, digest] : shipped_files(host)) {
    // A link is offered below, and a directory has no digest.
    std::error_code absent;
    if (digest.empty() || !fs::is_regular_file(fs::symlink_status(files.source_of(name), absent))) continue;
    for (const HostFile& file : files.beneath(name)) selection.offer_file(file, digest);
  }
  for (const HostFile& link : generated) {
    if (S_ISLNK(link.status.st_mode)) selection.offer_link(link, true);
  }
  for (const HostFile& link : files.beneath("/etc")) {
    if (S_ISLNK(link.status.st_mode)) selection.offer_link(link, false);
  }
}

std::string describe_public_files(const fs::path& host) {
  const HostFiles files(host);
  std::string description = describe_tools(signs_of_change(host));
  for (const char* pattern : kWithheld) description += pattern;
  std::vector<fs::path> places{"/etc"};
  for (const fs::path& place : files.public_places()) {
    std::error_code absent;
    if (!contains("/etc", place) || fs::is_symlink(files.source_of(place), absent)) places.push_back(place);
  }
  for (const fs::path& place : places) {
    for (const auto& [name, source, status] : files.beneath(place)) {
      description += fmt::format("{} {} {} {}.{}\n", name.native(), status.st_ino, status.st_size,
                                 status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    }
  }
  return description;
}

std::vector<fs::path> signs_of_change(const fs::path& host) {
  const HostFiles files(host);
  std::vector<fs::path> paths = files.public_places();
  std::ranges::move(package_databases(), std::back_inserter(paths));
  paths.emplace_back("/etc/pki/ca-trust/extracted/pem");
  for (fs::path& path : paths) path = files.source_of(path);
  return paths;
}

}  // namespace trimus::worker
