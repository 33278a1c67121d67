#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/client/send/credential_search.h"
#include "coordinator/client/send/repository.h"
#include "shared/layer/manifest.h"
#include "shared/tree/scan.h"

namespace trimus::cli {

// What `--workspace DIR` may send: the tracked files and those that are not ignored, as they are on disk,
// with those of submodules.
class WorkingTree {
 public:
  struct File {
    enum class State : std::uint8_t { unread, read, unreadable, vanished };

    std::string path;  // Relative to the directory.
    Stamp stamp;
    State state = State::unread;  // A directory counts as read.
    // These hold once it is read.
    layer::ObjectId id;
    Verdict verdict = Verdict::clean;
    bool stamp_shows_change = false;  // Whether any later write must alter its stamp.

    std::string_view name() const { return std::string_view(path).substr(path.rfind('/') + 1); }
    bool is_directory() const { return S_ISDIR(stamp.mode); }
    std::uint64_t size() const { return is_directory() ? 0 : stamp.size; }
    layer::Version version() const { return {layer::kind_of(stamp.mode).value(), id, size()}; }
  };

  // The directory need not be in a repository. `included` chooses files, even ignored ones, or those in a
  // directory that are not ignored; a relative path starts at `directory`. Throws InvalidInput.
  WorkingTree(const fs::path& directory, const Environment& environment,
              const std::vector<std::string>& included = {});

  const fs::path& directory() const { return git_.directory(); }
  const LocalGit& git() const { return git_; }
  const std::optional<LocalRepository>& repository() const { return repository_; }
  layer::Hash hash() const { return repository_ ? repository_->hash : layer::Hash::sha1; }

  // In the order of their paths, with directories.
  std::vector<File>& files() { return files_; }
  const std::vector<File>& files() const { return files_; }
  // Whether it is read and may go. What is likely to hold credentials goes if it is tracked or included. Any
  // thread may call it.
  bool sends(const File& file) const;
  // Of a first layer with all that it sends.
  layer::Manifest manifest() const;
  // By path, those of its files that are included by name, or are likely to hold credentials.
  std::map<std::string, layer::Version> sensitive_files() const;

  std::uint64_t size() const;
  // The largest of the directory's own entries: `data/ (1.2 GiB), a.bin (30 MiB)`.
  std::string largest_entries() const;
  // Lines that name what no layer can carry.
  std::vector<std::string> report() const;

 private:
  std::vector<Scanned> scan() const;
  void take(std::vector<Scanned> entries);
  void include(const std::string& path);
  bool is_included(const std::string& path) const;

  LocalGit git_;
  std::unique_ptr<TrackedFiles> tracked_;
  std::optional<LocalRepository> repository_;
  std::string ignore_rules_;
  std::set<std::string> included_files_;        // And the directories above them.
  std::set<std::string> included_directories_;  // Each is empty, or ends in a slash.
  std::vector<File> files_;
  std::vector<std::string> uncarried_;
};

// Throws InvalidInput unless it is a directory.
fs::path canonical_directory(const fs::path& path);

// A line that says what is left out of the workspace. `why` follows the path.
std::string left_out(std::string_view path, std::string_view why);

}  // namespace trimus::cli
