#include "worker/isolation/native/package_files.h"

#include <openssl/evp.h>

#include <array>

#include "shared/os/child_process.h"
#include "shared/os/files.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "worker/isolation/kernel_file.h"

namespace trimus::worker {
namespace {

using Digests = std::multimap<fs::path, std::string>;

constexpr const char* kDpkgStatus = "/var/lib/dpkg/status";
constexpr const char* kUcfDigests = "/var/lib/ucf/hashfile";  // Of what packages install by way of ucf.
constexpr const char* kRpmDirectories[] = {"/usr/lib/sysimage/rpm", "/var/lib/rpm"};
constexpr const char* kRpmDatabases[] = {"rpmdb.sqlite", "Packages.db", "Packages"};
constexpr std::chrono::seconds kRpmTimeout{60};

// Lines as md5sum writes them. Nearly all are about /usr, so this looks for the few others.
void add_digest_lines(std::string_view text, std::string_view path_start, Digests& digests) {
  for (const char* directory : {"etc/", "var/"}) {
    const std::string mark = std::string("  ").append(path_start).append(directory);
    for (std::size_t at = text.find(mark); at != text.npos; at = text.find(mark, at + 1)) {
      const std::size_t line = text.rfind('\n', at) + 1;
      const std::string_view path = text.substr(at + 2, text.find('\n', at) - at - 2);
      if (at > line) digests.emplace((fs::path("/") / path).lexically_normal(), text.substr(line, at - line));
    }
  }
}

void add_conffiles(std::string_view status, Digests& digests) {
  bool is_listing = false;
  for (const std::string& line : split(status, '\n')) {
    if (!line.starts_with(' ')) is_listing = line == "Conffiles:";
    if (!is_listing || !(line.starts_with(" /etc/") || line.starts_with(" /var/"))) continue;
    const std::vector<std::string> words = split(trim(line), ' ');
    if (words.size() >= 2) digests.emplace(fs::path(words[0]).lexically_normal(), words[1]);
  }
}

void add_dpkg_files(const fs::path& host, Digests& digests) {
  const fs::path status = host / fs::path(kDpkgStatus).relative_path();
  if (!fs::exists(status)) return;
  add_conffiles(read_file(status), digests);
  // ucf also records what a package's script made from the owner's answers, so only a copy of a shipped file
  // counts.
  Digests by_ucf;
  add_digest_lines(read_kernel_file(host / fs::path(kUcfDigests).relative_path()), "/", by_ucf);
  std::multimap<std::string_view, fs::path> copies;
  for (const auto& [name, digest] : by_ucf) copies.emplace(digest, name);
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(status.parent_path() / "info", absent)) {
    if (entry.path().extension() != ".md5sums") continue;
    const std::string text = read_kernel_file(entry);  // It may go at any moment, along with its package.
    add_digest_lines(text, "", digests);
    if (copies.empty()) continue;
    for (const std::string& line : split(text, '\n')) {
      while (const auto copy = copies.extract(std::string_view(line).substr(0, line.find(' '))))
        digests.emplace(copy.mapped(), copy.key());
    }
  }
}

void add_rpm_files(const fs::path& host, Digests& digests) {
  for (const fs::path name : kRpmDirectories) {
    const fs::path directory = host / name.relative_path();
    for (const char* database : kRpmDatabases) {
      std::error_code closed;
      if (!fs::exists(directory / database, closed) || !fs::exists("/usr/bin/rpm")) continue;
      const CommandResult listed =
          run_command({.argv = {"/usr/bin/rpm", "--dbpath", directory, "--query", "--all", "--nodigest",
                                "--nosignature", "--queryformat", "[%{FILEDIGESTS}  %{FILENAMES}\\n]"}},
                      Clock::now() + kRpmTimeout);
      if (listed.status != 0) throw std::runtime_error("`rpm --query --all` failed: " + quote(listed.err));
      return add_digest_lines(listed.out, "/", digests);
    }
  }
}

}  // namespace

Digests shipped_files(const fs::path& host) {
  Digests digests;
  add_dpkg_files(host, digests);
  add_rpm_files(host, digests);
  return digests;
}

bool has_digest(std::string_view content, std::string_view digest) {
  const std::map<std::size_t, const char*> kinds{{32, "MD5"}, {40, "SHA1"}, {64, "SHA256"}, {128, "SHA512"}};
  const auto kind = kinds.find(digest.size());
  std::array<unsigned char, EVP_MAX_MD_SIZE> bytes{};
  std::size_t size = 0;
  // dpkg has only MD5, which a host in FIPS mode offers only when asked in this way.
  return kind != kinds.end() &&
         EVP_Q_digest(nullptr, kind->second, "-fips", content.data(), content.size(), bytes.data(), &size) ==
             1 &&
         to_hex({reinterpret_cast<const char*>(bytes.data()), size}) == digest;
}

std::vector<fs::path> package_databases() {
  std::vector<fs::path> files{kDpkgStatus};
  for (const fs::path directory : kRpmDirectories) {
    for (const char* database : kRpmDatabases) files.push_back(directory / database);
  }
  return files;
}

}  // namespace trimus::worker
