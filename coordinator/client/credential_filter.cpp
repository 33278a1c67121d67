#include "coordinator/client/credential_filter.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <future>
#include <set>
#include <span>
#include <thread>

#include "shared/archive/expand.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/units.h"

namespace trimus::cli {
namespace {

enum class Finding : char { nothing, own, likely };

// Files are read in pieces of this size. A larger file is searched only for Trimus's own credentials, since
// programs and libraries carry private keys for their self-tests.
constexpr std::size_t kPieceBytes = 128 * kKiB;

bool has_entry(const fs::path& directory, const char* name) {
  std::error_code unreadable;
  return fs::exists(directory / name, unreadable);
}

bool is_coordinator_state(const fs::path& directory) {
  return (has_entry(directory, "trimus.db") || has_entry(directory, "coordinator.lock")) &&
         (has_entry(directory, "encryption.key") || has_entry(directory, "client.toml"));
}

// Whose state directory it is. Null if it is none.
const char* owner_of_state(const fs::path& directory) {
  if (has_entry(directory, "dev.lock") && is_coordinator_state(directory / "coordinator"))
    return "a coordinator's and a worker's";
  if (is_coordinator_state(directory)) return "a coordinator's";
  const bool is_worker = has_entry(directory, "identity.json") && has_entry(directory, "lock") &&
                         has_entry(directory, "journal");
  return is_worker ? "a worker's" : nullptr;
}

// The directories that may be state directories, each with a final slash. The root is the empty one.
std::set<std::string> suspected_directories(const WorkingTree& tree) {
  constexpr std::string_view kSigns[] = {"trimus.db",   "coordinator.lock", "encryption.key", "ca.pem",
                                         "client.toml", "identity.json",    "dev.lock"};
  std::set<std::string> directories;
  for (const WorkingTree::File& file : tree.files) {
    if (std::ranges::count(kSigns, file.name()) > 0)
      directories.insert(file.path.substr(0, file.path.size() - file.name().size()));
  }
  return directories;
}

bool is_store(std::string_view name) {
  return name == "trimus.db" || name.starts_with("trimus.db-") || name.starts_with("trimus.db.");
}

// Enough decoding to find ASCII in a file that a Windows program saved.
std::string_view without_marks(std::span<char> bytes, bool is_utf16) {
  const auto end = is_utf16 ? std::remove(bytes.begin(), bytes.end(), '\0') : bytes.end();
  std::string_view text(bytes.begin(), end);
  for (const std::string_view mark : {"\xFF\xFE", "\xFE\xFF", "\xEF\xBB\xBF"}) {
    if (text.starts_with(mark)) text.remove_prefix(mark.size());
  }
  return text;
}

// One thread's means of reading files.
class FileReader {
 public:
  // Gives `wants` each piece of a regular file, and whether that is the whole file, until it returns true.
  // What cannot be opened cannot be packed either, and has no pieces.
  template <class Wants>
  bool any_piece(int directory, const std::string& path, Wants wants) {
    missed_a_part_ = false;
    const UniqueFd file(::openat(directory, path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (!file && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EACCES || errno == ENXIO))
      return false;
    checked(file.get(), "open", path);
    checked(::fstat(file.get(), &status_), "examine", path);
    if (!S_ISREG(status_.st_mode)) return false;

    // Twice the longest match, since UTF-16 takes two bytes for a letter.
    constexpr auto kOverlap = static_cast<off_t>(2 * OwnCredentials::kLongestMatch);
    bool is_utf16 = false;
    for (off_t offset = 0;;) {
      const ssize_t count =
          checked(::pread(file.get(), buffer_.data(), buffer_.size(), offset), "read", path);
      const std::string_view start(buffer_.data(), static_cast<std::size_t>(count));
      if (offset == 0 && archive::is_packed(start) && any_piece_within(file.get(), wants)) return true;
      if (offset == 0) is_utf16 = start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF");
      const bool is_last = count <= kOverlap || offset + count >= status_.st_size;
      if (wants(without_marks({buffer_.data(), start.size()}, is_utf16), offset == 0 && is_last)) return true;
      if (is_last) return false;
      offset += count - kOverlap;
    }
  }

  // Of the file that is being read.
  bool is_private() const { return (status_.st_mode & (S_IRWXG | S_IRWXO)) == 0; }
  // Whether the last file was an archive that could not be searched whole.
  bool missed_a_part() const { return missed_a_part_; }

 private:
  template <class Wants>
  bool any_piece_within(int file, Wants& wants) {
    bool found = false;
    std::array<std::string, archive::kDepths> windows;
    missed_a_part_ = !archive::read_expanded(file, [&](std::size_t depth, std::string_view bytes) {
      if (found || depth == 0) return;
      std::string& window = windows.at(depth);
      window.erase(0, window.size() - std::min(window.size(), OwnCredentials::kLongestMatch));
      found = wants(window.append(bytes), false);
    });
    return found;
  }

  std::vector<char> buffer_ = std::vector<char>(kPieceBytes);
  struct stat status_{};
  bool missed_a_part_ = false;
};

Finding examine(FileReader& reader, int root, const WorkingTree::File& file, const OwnCredentials& own) {
  if (file.size == 0) return Finding::nothing;  // Empty, a link or a directory.
  bool is_likely = !file.is_chosen && is_named_like_credentials(file.path);
  const bool is_own = reader.any_piece(root, file.path, [&](std::string_view bytes, bool is_whole) {
    if (is_whole && !file.is_chosen && !is_likely) {
      is_likely =
          holds_credentials(file.path, bytes) || (reader.is_private() && looks_like_encryption_key(bytes));
    }
    return own.occur_in(bytes) || (file.name() == "joining.key" && holds_credentials(file.path, bytes));
  });
  if (is_own) return Finding::own;
  return is_likely || (!file.is_chosen && reader.missed_a_part()) ? Finding::likely : Finding::nothing;
}

std::vector<Finding> examine_all(const WorkingTree& tree, const OwnCredentials& own) {
  constexpr std::size_t kFilesPerThread = 200;
  const UniqueFd root = open_file(tree.directory, O_PATH | O_DIRECTORY);
  std::vector<Finding> findings(tree.files.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    FileReader reader;
    for (std::size_t i = next++; i < findings.size(); i = next++)
      findings[i] = examine(reader, root.get(), tree.files[i], own);
  };
  const std::size_t cores = std::clamp(std::thread::hardware_concurrency(), 1U, 8U);
  std::vector<std::future<void>> helpers(std::min(cores - 1, findings.size() / kFilesPerThread));
  for (std::future<void>& helper : helpers) helper = std::async(std::launch::async, work);
  work();
  for (std::future<void>& helper : helpers) helper.get();
  return findings;
}

// In full, unlike quote(), so that it can be given to `--include`.
std::string quoted_path(const std::string& path) { return '"' + path + '"'; }

}  // namespace

CredentialFilter::CredentialFilter(const Profile& profile, const Environment& environment) {
  own_.add_encryption_key(variable(environment, "TRIMUS_ENCRYPTION_KEY").value_or(""));
  learn_key_in(profile.ca_file.parent_path());
  learn_key_in("/var/lib/trimus");
  if (!has_trimus_home(environment)) return;
  learn_key_in(trimus_home(environment) / "coordinator");
  learn_key_in(trimus_home(environment) / "dev/coordinator");
}

void CredentialFilter::learn_key_in(const fs::path& directory) {
  FileReader().any_piece(AT_FDCWD, directory / "encryption.key",
                         [&](std::string_view text, bool /*is_whole*/) {
                           own_.add_encryption_key(text);
                           return true;
                         });
}

void CredentialFilter::remove_state(WorkingTree& tree) {
  for (const std::string& directory : suspected_directories(tree)) {
    learn_key_in(tree.directory / directory);
    // The workspace itself may be one, after `trimus dev --dir .`. Then its files are judged one by one.
    const char* owner = directory.empty() ? nullptr : owner_of_state(tree.directory / directory);
    const auto is_inside = [&](const WorkingTree::File& file) { return file.path.starts_with(directory); };
    if (owner != nullptr && std::erase_if(tree.files, is_inside) > 0)
      own_findings_.push_back(fmt::format("{} holds {} keys and data", quoted_path(directory), owner));
  }
  for (const WorkingTree::File& file : tree.files) {
    if (is_store(file.name())) own_findings_.push_back(quoted_path(file.path) + " is a coordinator's store");
  }
  std::erase_if(tree.files, [](const WorkingTree::File& file) { return is_store(file.name()); });
}

void CredentialFilter::remove_credentials(WorkingTree& tree) {
  const std::vector<Finding> findings = examine_all(tree, own_);
  std::vector<WorkingTree::File> kept;
  kept.reserve(findings.size());
  for (std::size_t i = 0; i < findings.size(); ++i) {
    WorkingTree::File& file = tree.files[i];
    if (findings[i] == Finding::own) {
      own_findings_.push_back(quoted_path(file.path) + " holds a Trimus token or key");
    } else if (findings[i] == Finding::likely) {
      likely_paths_.push_back(std::move(file.path));
    } else {
      kept.push_back(std::move(file));
    }
  }
  tree.files = std::move(kept);
}

std::vector<std::string> CredentialFilter::report() const {
  std::vector<std::string> lines;
  lines.reserve(own_findings_.size() + likely_paths_.size() + 1);
  for (const std::string& finding : own_findings_)
    lines.push_back("left out of the workspace: " + finding + ", and is never uploaded");
  for (const std::string& path : likely_paths_)
    lines.push_back("left out of the workspace: " + quoted_path(path) + " may hold credentials");
  if (!likely_paths_.empty())
    lines.emplace_back("to send such a file, add --include PATH; to stop this notice, list it in .gitignore");
  return lines;
}

}  // namespace trimus::cli
