#include "coordinator/client/send/cache_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>
#include <system_error>

#include "shared/base/version.h"
#include "shared/os/io.h"
#include "shared/text/encoding.h"
#include "shared/text/units.h"

namespace trimus::cli {
namespace {

constexpr std::size_t kMostCacheFiles = 100;
constexpr std::size_t kCacheNameLength = 32;
constexpr std::size_t kChecksumLength = 16;

// Against accidents only, and several times faster than a cryptographic hash.
std::string checksum_of(std::string_view bytes) {
  return fmt::format("{:016x}", std::hash<std::string_view>()(bytes));
}

void remove_least_used(const fs::path& directory) {
  std::multimap<fs::file_time_type, fs::path> by_use;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory)) {
    if (entry.path().filename().native().size() == kCacheNameLength)
      by_use.emplace(entry.last_write_time(), entry.path());
  }
  for (; by_use.size() > kMostCacheFiles; by_use.erase(by_use.begin())) fs::remove(by_use.begin()->second);
}

}  // namespace

void CacheFile::prepare(const fs::path& directory) {
  try {
    if (directory.empty() || fs::exists(directory / ".gitignore")) return;
    make_private_directory(directory);
    write_all(open_file(directory / ".gitignore", O_WRONLY | O_CREAT).get(), "*\n");
  } catch (const std::system_error&) {
    // Ignored: every file is then read each time.
  }
}

CacheFile::CacheFile(const fs::path& directory, std::string_view subject) {
  // Another version may write another form.
  if (!directory.empty())
    path_ = directory / sha256_hex(fmt::format("{} {}", version(), subject)).substr(0, kCacheNameLength);
}

void CacheFile::load(const std::function<void(layer::Decoder&)>& read) const {
  const UniqueFd file(::open(path_.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status{};
  // Another account's could vouch for a file that holds a token.
  if (!file || ::fstat(file.get(), &status) != 0 || status.st_uid != ::geteuid()) return;
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size < kChecksumLength || size > kGiB) return;
  std::string bytes(size, '\0');
  if (::pread(file.get(), bytes.data(), size, 0) != status.st_size) return;
  const std::string_view content = std::string_view(bytes).substr(kChecksumLength);
  if (!bytes.starts_with(checksum_of(content))) return;
  ::futimens(file.get(), nullptr);
  layer::Decoder decoder(content);
  read(decoder);
}

void CacheFile::store(const layer::Encoder& content) const {
  if (path_.empty()) return;
  try {
    // A reader keeps the old one, and of two writers one gives way.
    fs::remove(path_);
    const UniqueFd file = open_file(path_, O_WRONLY | O_CREAT | O_EXCL);
    write_all(file.get(), checksum_of(content.bytes()));
    write_all(file.get(), content.bytes());
    remove_least_used(path_.parent_path());
  } catch (const std::system_error&) {
    // Ignored: the next command does the work again.
  }
}

}  // namespace trimus::cli
