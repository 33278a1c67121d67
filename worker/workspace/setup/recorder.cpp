#include "worker/workspace/setup/recorder.h"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <unordered_map>

#include "shared/os/io.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "shared/tree/tree_reader.h"

namespace trimus::worker {
namespace {

constexpr Directory::Access kBorrow = Directory::Access::borrow;
// No run may set the other two bits.
constexpr mode_t kKeptBits = ACCESSPERMS | S_ISVTX;
// These depend on the commit, which is another for each change to the files.
constexpr std::string_view kStateOfGit[] = {"HEAD",    "index",   "refs",    "packed-refs", "logs",
                                            "objects", "shallow", "modules", "worktrees"};

// In the order of the paths. A socket is of no use without its process.
std::vector<Scanned> list_all(const Directory& directory, const std::string& path,
                              const Checkpoint& checkpoint) {
  std::vector<Scanned> all;
  walk_tree(directory, kBorrow, path, [&](const Directory&, const std::string& above, const auto& entry) {
    checkpoint();
    if (above.size() + entry.name.size() >= PATH_MAX) throw std::runtime_error("it left too long a path");
    if (all.size() == kMaxScanned)
      throw std::runtime_error(fmt::format("it left over {} files", kMaxScanned));
    if (!S_ISSOCK(entry.status.st_mode)) all.push_back({above + entry.name, Stamp::of(entry.status)});
  });
  std::ranges::sort(all, {}, &Scanned::path);
  return all;
}

// What version 2 of git's index says, less the times and inodes that even `git status` may write anew.
std::string staged_in(TreeReader& tree, const std::string& path, layer::Hash hash) {
  constexpr std::size_t kHeader = 12;
  constexpr std::size_t kModeAt = 24;
  constexpr std::size_t kIdAt = 40;
  const std::size_t name_at = kIdAt + (hash == layer::Hash::sha256 ? 32 : 20) + 2;
  const std::string index = read_all(tree.open_file(path).get(), 512 * kMiB, path);
  const std::string_view bytes = index;
  layer::Digest digest(hash);
  digest.add(bytes.substr(0, kHeader));
  std::uint32_t count = 0;
  for (const char byte : bytes.substr(std::min<std::size_t>(8, bytes.size()), 4))
    count = count << 8U | static_cast<unsigned char>(byte);
  for (std::size_t at = kHeader; count > 0 && at + name_at < bytes.size(); --count) {
    const std::size_t size = std::min(bytes.find('\0', at + name_at), bytes.size()) - at;
    digest.add(bytes.substr(at + kModeAt, 4));
    digest.add(bytes.substr(at + kIdAt, size - kIdAt));
    at += size + 8 - size % 8;
  }
  return digest.finish().hex();
}

}  // namespace

class SetupRecorder::Reading {
 public:
  Reading(const SetupRecorder& recorder, int out) : recorder_(recorder), writer_(out, scene_.hash) {}

  void run() {
    snapshot_.seen = scene_.given;
    snapshot_.finished_at = now_in_nanoseconds();
    const Directory files = open_own(scene_.files);
    std::vector<Scanned> found = list_all(files, "", scene_.checkpoint);
    const auto in_git = std::ranges::stable_partition(
        found, [&](const Scanned& entry) { return within_git(entry.path + '/') == std::nullopt; });
    const std::vector<Scanned> git(in_git.begin(), in_git.end());
    found.resize(found.size() - git.size());
    TreeReader tree(files, kBorrow);
    read_git(tree, git);
    read_files(tree, found);
    if (scene_.home) {
      const Directory home = open_own(*scene_.home);
      TreeReader home_tree(home, kBorrow);
      for (const Scanned& entry : list_all(home, "", scene_.checkpoint))
        snapshot_.home.push_back(store(home_tree, entry));
    }
    for (auto* list : {&snapshot_.files, &snapshot_.git})
      std::ranges::sort(*list, {}, [](const auto& left) -> const std::string& { return left.entry.path; });
    snapshot_.write(writer_, scene_.hash);
  }

 private:
  std::optional<std::string> within_git(const std::string& path) const {
    for (const std::string& repository : scene_.repositories) {
      if (path.starts_with(repository)) return path.substr(repository.size());
    }
    return std::nullopt;
  }

  void read_git(TreeReader& tree, const std::vector<Scanned>& found) {
    const auto note_change = [&](const std::string& path, bool was_there) {
      const std::string inner = within_git(path + '/').value_or("");
      if (inner.empty() || std::ranges::count(kStateOfGit, inner.substr(0, inner.find('/'))) > 0)
        throw std::runtime_error("it changed the repository's commits, branches or index, in " + quote(path));
      if (was_there) snapshot_.git_settings = scene_.git_settings;
    };
    std::map<std::string, Stamp> gone = recorder_.git_before_;
    for (const Scanned& entry : found) {
      const auto before = gone.extract(entry.path);
      const bool is_repository = within_git(entry.path) == std::nullopt;
      if (entry.is_directory() && (is_repository || (before && S_ISDIR(before.mapped().mode)))) continue;
      if (before && before.mapped() == entry.stamp) continue;
      const auto staged = recorder_.staged_before_.find(entry.path);
      if (staged != recorder_.staged_before_.end() &&
          staged->second == staged_in(tree, entry.path, scene_.hash))
        continue;
      note_change(entry.path, !before.empty());
      snapshot_.git.push_back(store(tree, entry));
    }
    for (const auto& [path, stamp] : gone) {
      note_change(path, true);
      snapshot_.git.push_back({{path}});
    }
  }

  void read_files(TreeReader& tree, const std::vector<Scanned>& found) {
    std::unordered_map<std::uint64_t, std::int64_t> vanished;  // The time of each inode.
    for (const layer::Entry& given : scene_.given) {
      if (std::ranges::binary_search(found, given.path, {}, &Scanned::path)) continue;
      snapshot_.files.push_back({{given.path}});
      const Stamp* stamp = scene_.checkout.stamp_of(given);
      if (stamp != nullptr && given.version.has_content()) vanished[stamp->inode] = stamp->mtime;
    }
    for (const Scanned& entry : found) {
      if (is_as_given(tree, entry)) continue;
      snapshot_.files.push_back(store(tree, entry));
      const auto origin = vanished.find(entry.stamp.inode);
      if (origin != vanished.end() && origin->second == entry.stamp.mtime && !layer::objection_to(entry.path))
        snapshot_.moved.push_back(entry.path);
    }
  }

  bool is_as_given(TreeReader& tree, const Scanned& entry) const {
    const layer::Version given = layer::find(scene_.given, entry.path);
    const Stamp* before = scene_.checkout.stamp_of({entry.path, given});
    if (before == nullptr || before->mode != entry.stamp.mode) return false;
    if (entry.is_directory() || scene_.checkout.version_of(entry) == given) return true;
    if (before->mtime != entry.stamp.mtime || given.size != entry.stamp.size) return false;
    if (S_ISLNK(entry.stamp.mode)) return layer::id_of(scene_.hash, tree.read_link(entry.path)) == given.id;
    layer::Digest digest(scene_.hash, "blob", given.size);
    layer::read_pieces(tree.open_file(entry.path).get(), given.size, [&](std::string_view bytes) {
      scene_.checkpoint();
      digest.add(bytes);
    });
    return digest.finish() == given.id;
  }

  SetupSnapshot::Left store(TreeReader& tree, const Scanned& entry) {
    const mode_t mode = entry.stamp.mode;
    const std::optional<layer::Kind> kind = layer::kind_of(mode);
    if (!kind) throw std::runtime_error("it left the pipe or device " + quote(entry.path));
    const mode_t needed = entry.is_directory() ? S_IRUSR | S_IXUSR : S_IRUSR;
    if ((mode & needed) != needed) throw std::runtime_error("it left " + quote(entry.path) + " unreadable");
    // As copies, since hard links and holes are not kept.
    size_ += std::max<std::uint64_t>(entry.stamp.size, kKiB);
    if (size_ > scene_.max_size) {
      throw std::runtime_error(fmt::format(
          "it left more than {} (workspaces.max_size and workspaces.max_cache_size in worker.toml)",
          format_size(scene_.max_size)));
    }
    layer::Version version{*kind};
    if (S_ISLNK(mode)) {
      const std::string target = tree.read_link(entry.path);
      version = {*kind, writer_.add(target), target.size()};
    } else if (S_ISREG(mode)) {
      const std::uint64_t size = entry.stamp.size;
      version = {*kind, writer_.add_file(tree.open_file(entry.path).get(), size, scene_.checkpoint), size};
    }
    return {{entry.path, version, entry.stamp.mtime}, S_ISLNK(mode) ? 0 : mode & kKeptBits};
  }

  const SetupRecorder& recorder_;
  const SetupScene& scene_ = recorder_.scene_;
  layer::Writer writer_;
  SetupSnapshot snapshot_;
  std::uint64_t size_ = 0;
};

SetupRecorder::SetupRecorder(SetupScene scene) : scene_(std::move(scene)) {
  const Directory files(scene_.files);
  TreeReader tree(files, kBorrow);
  for (const std::string& repository : scene_.repositories) {
    const Directory* git = tree.try_to_open(repository);
    if (git == nullptr) continue;
    for (const Scanned& entry : list_all(*git, repository, scene_.checkpoint))
      git_before_[entry.path] = entry.stamp;
    staged_before_[repository + "index"] = staged_in(tree, repository + "index", scene_.hash);
  }
}

void SetupRecorder::write(int out) const { Reading(*this, out).run(); }

}  // namespace trimus::worker
