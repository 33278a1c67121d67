#include "worker/workspace/snapshot.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/workspace/tree_reader.h"

namespace trimus::worker {
namespace {

using Entry = Directory::Entry;

constexpr std::size_t kMostEntries = 1'000'000;
// Leaves room for a directory in front, here and where the patch is applied.
constexpr std::size_t kLongestPath = 2048;
constexpr std::uint64_t kLargestIgnoreFile = kMiB;
constexpr std::size_t kBufferSize = 64 * kKiB;

// Git refuses these, in the spellings that some file system would take for its own names.
bool is_reserved(const Entry& entry) {
  return std::ranges::any_of(split(to_lower(entry.name), '\\'), [&](std::string name) {
    name.resize(std::min(name.size(), name.find(':')));
    name.resize(name.find_last_not_of(". ") + 1);
    return name == ".git" || name == "git~1" ||
           (entry.is_link() && (name == ".gitmodules" || name.starts_with("gitmod~")));
  });
}

std::string c_quoted(std::string_view path) {
  std::string text = "\"";
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    text += byte < ' ' || c == '"' || c == '\\' ? fmt::format("\\{:03o}", byte) : std::string(1, c);
  }
  return text + '"';
}

// These three are in the language of `git fast-import`.
std::string start_of_commit(std::string_view branch) {
  return fmt::format(
      "feature done\ncommit {}\ncommitter {} <{}> now\ndata <<END\nWorkspace as received\nEND\n", branch,
      kCommitterName, kCommitterEmail);
}

std::string line_for(const std::string& path, const TrackedFile& file) {
  return fmt::format("M {} {} {}\n", file.mode, file.id, c_quoted(path));
}

constexpr const char* kEndOfCommit = "\ndone\n";

void import_commit(const Repository& repository, const std::function<void(int fd)>& write) {
  repository.feed({"fast-import", "--quiet", "--date-format=now", "--depth=0"}, write);
}

struct Found {
  std::string parent;  // Empty, or ending in a slash.
  Entry entry;

  std::string path() const { return parent + entry.name; }
};

// Writes a tree as the input of `git fast-import`, a level at a time, so that git is asked once a level what
// is ignored, and an ignored directory is never read.
class Snapshot {
 public:
  Snapshot(const Directory& tree, const Repository& repository, const SnapshotRules& rules, int out)
      : tree_(tree), repository_(repository), rules_(rules), out_(out) {}

  std::vector<LeftOut> write() {
    pending_ = start_of_commit(kSnapshotBranch);
    for (std::vector<std::string> directories{""}; !directories.empty();) {
      std::vector<Found> level;
      for (const std::string& directory : directories) list(directory, level);
      if (has_ignore_file_) drop_ignored(level);
      directories.clear();
      for (const Found& found : level) add(found, directories);
    }
    write_all(out_, pending_ + kEndOfCommit);
    return std::move(left_out_);
  }

 private:
  void list(const std::string& parent, std::vector<Found>& level) {
    const Directory& directory = tree_.open(parent);
    directory.for_each([&](const Entry& entry) {
      rules_.checkpoint();
      if (++entries_ > kMostEntries) {
        throw Oversize(
            fmt::format("the workspace holds more than {} files; name some in .gitignore", kMostEntries));
      }
      const Found found{parent, entry};
      if (entry.name == ".git" || rules_.skipped.contains(found.path())) return;
      if (is_reserved(entry) || found.path().size() > kLongestPath) {
        left_out_.push_back({found.path(), Omission::kUnsupported, "git would refuse its name"});
        return;
      }
      level.push_back(found);
      if (entry.name == ".gitignore" && rules_.ignore_scratch) copy_ignore_file(directory, found);
    });
  }

  void copy_ignore_file(const Directory& directory, const Found& found) {
    if (!found.entry.is_file() || size_of(found) > kLargestIgnoreFile) return;
    fs::create_directories(*rules_.ignore_scratch / found.parent);
    write_all(open_file(*rules_.ignore_scratch / found.path(), O_WRONLY | O_CREAT | O_EXCL).get(),
              read_all(directory.open_file(found.entry.name).get(), kLargestIgnoreFile, ".gitignore"));
    has_ignore_file_ = true;
  }

  void drop_ignored(std::vector<Found>& level) const {
    std::vector<std::string> untracked;
    for (const Found& found : level) {
      if (is_tracked(found)) continue;
      rules_.checkpoint();
      untracked.push_back(found.path());
      // A pattern may be for directories alone.
      if (found.entry.is_directory()) fs::create_directories(*rules_.ignore_scratch / found.path());
    }
    if (untracked.empty()) return;
    const std::vector<std::string> paths = repository_.ignored(*rules_.ignore_scratch, untracked);
    const std::set<std::string> ignored(paths.begin(), paths.end());
    std::erase_if(level, [&](const Found& found) { return ignored.contains(found.path()); });
  }

  bool is_tracked(const Found& found) const {
    return found.entry.is_directory() ? has_directory(rules_.tracked, found.path() + '/')
                                      : rules_.tracked.contains(found.path());
  }

  static std::uint64_t size_of(const Found& found) {
    return static_cast<std::uint64_t>(found.entry.status.st_size);
  }

  void add(const Found& found, std::vector<std::string>& directories) {
    rules_.checkpoint();
    const Entry& entry = found.entry;
    if (entry.is_directory()) {
      directories.push_back(found.path() + '/');
    } else if (entry.is_link()) {
      const std::string target = tree_.open(found.parent).read_link(entry.name);
      put(fmt::format("M 120000 inline {}\ndata {}\n{}\n", c_quoted(found.path()), target.size(), target));
    } else if (!entry.is_file()) {
      left_out_.push_back({.path = found.path(), .why = "it is a pipe, socket or device"});
    } else if (size_of(found) > rules_.largest_file) {
      left_out_.push_back({found.path(), Omission::kSizeLimit,
                           fmt::format("it is larger than {}, the worker's workspaces.max_result_size",
                                       format_size(rules_.largest_file))});
      if (is_tracked(found)) put(line_for(found.path(), rules_.tracked.at(found.path())));
    } else {
      add_file(found);
    }
  }

  void add_file(const Found& found) {
    const UniqueFd file = tree_.open(found.parent).open_file(found.entry.name);
    const bool is_executable = (found.entry.status.st_mode & S_IXUSR) != 0;
    put(fmt::format("M {} inline {}\ndata {}\n", is_executable ? "100755" : "100644", c_quoted(found.path()),
                    size_of(found)));
    for (std::uint64_t left = size_of(found); left > 0;) {
      const std::span<char> room(buffer_.data(), std::min<std::uint64_t>(left, buffer_.size()));
      const std::size_t count = read_some(file.get(), room).value_or(0);
      if (count == 0) throw std::runtime_error(quote(found.path()) + " changed while it was read");
      put({buffer_.data(), count});
      left -= count;
    }
    put("\n");
  }

  void put(std::string_view bytes) {
    pending_ += bytes;
    if (pending_.size() < kBufferSize) return;
    rules_.checkpoint();
    write_all(out_, pending_);
    pending_.clear();
  }

  TreeReader tree_;
  const Repository& repository_;
  const SnapshotRules& rules_;
  const int out_;
  std::string pending_;
  std::vector<char> buffer_ = std::vector<char>(kBufferSize);
  bool has_ignore_file_ = false;
  std::size_t entries_ = 0;
  std::vector<LeftOut> left_out_;
};

}  // namespace

bool has_directory(const TrackedFiles& files, const std::string& path) {
  const auto next = files.lower_bound(path);
  return next != files.end() && next->first.starts_with(path);
}

std::vector<LeftOut> take_snapshot(const Directory& tree, const Repository& repository,
                                   const SnapshotRules& rules) {
  std::vector<LeftOut> left_out;
  import_commit(repository, [&](int fd) { left_out = Snapshot(tree, repository, rules, fd).write(); });
  return left_out;
}

void amend_commit(const Repository& repository, const std::string& parent, const Amendments& amendments,
                  const std::string& branch) {
  // Removals come first, since one may name the directory in which a file is put back.
  std::string removals;
  std::string files;
  for (const auto& [path, file] : amendments) {
    if (file) {
      files += line_for(path, *file);
    } else {
      removals += fmt::format("D {}\n", c_quoted(path));
    }
  }
  import_commit(repository, [&](int fd) {
    write_all(fd, fmt::format("{}from {}^0\n{}{}{}", start_of_commit(branch), parent, removals, files,
                              kEndOfCommit));
  });
}

}  // namespace trimus::worker
