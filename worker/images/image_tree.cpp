#include "worker/images/image_tree.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <unordered_set>

#include "shared/archive/reader.h"
#include "shared/os/files.h"
#include "shared/os/system_error.h"
#include "shared/text/strings.h"
#include "worker/workspace/cache/trees.h"

namespace trimus::worker {
namespace {

using Header = archive::Reader::Header;

constexpr int kMostLinksFollowed = 40;  // As the kernel has it.
constexpr int kDeepestDirectory = kMaxDepth - 16;
constexpr std::uint64_t kMostImageEntries = 2'000'000;
constexpr std::size_t kMostTimedDirectories = 50'000;  // Their names are held in memory.
constexpr std::uint64_t kBlockSize = 4096;

constexpr std::string_view kWhiteout = ".wh.";
constexpr std::string_view kOpaque = ".wh..wh..opq";

// The worker's umask must not shut a run out.
void make_open_directory(const fs::path& root, const fs::path& path) {
  if (std::ranges::count(path.native(), '/') > kDeepestDirectory)
    archive::refuse_entry(path.native(), "lies too deep");
  const fs::path place = on_host(root, path);
  checked(::mkdir(place.c_str(), 0755), "make the directory", path.native());
  checked(::chmod(place.c_str(), 0755), "open the directory", path.native());
}

fs::file_type type_at(const fs::path& path) { return fs::symlink_status(path).type(); }

// Python's and fontconfig's caches are valid only with the times that they were made with.
void keep_mtime(const fs::path& path, std::time_t mtime) {
  const std::array times{timespec{.tv_nsec = UTIME_OMIT}, timespec{.tv_sec = mtime}};
  ::utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
}

fs::path parent_named(const archive::Components& names) {
  return join({names.begin(), names.end() - 1}, "/");
}

class LayerWriter {
 public:
  LayerWriter(fs::path root, std::uint64_t max_size, const Checkpoint& checkpoint)
      : root_(std::move(root)), limits_{max_size, kMostImageEntries}, checkpoint_(checkpoint) {}

  void apply(const fs::path& layer) {
    const UniqueFd file = open_file(layer, O_RDONLY);
    archive::Reader reader(archive::source_of(file.get()), limits_, archive::Reader::Kind::image_layer);
    added_.clear();
    while (const auto header = reader.next()) {
      count(header->size);
      if (header->names.back().starts_with(kWhiteout)) {
        white_out(*header);
      } else {
        add(*header, reader);
      }
    }
  }

  // Last, since filling a directory changes its time.
  void set_times_of_directories() const {
    for (const auto& [path, mtime] : directories_) {
      checkpoint_();
      if (resolve_directory(root_, path) == path) keep_mtime(on_host(root_, path), mtime);
    }
  }

 private:
  // What a later layer removes still counts, or layers could keep the worker writing without end.
  void count(std::uint64_t size) {
    checkpoint_();
    archive::count_entry(totals_, (size / kBlockSize + 1) * kBlockSize, limits_);
  }

  void add(const Header& header, archive::Reader& reader) {
    const fs::path path = parent_of(header) / header.names.back();
    const fs::path place = on_host(root_, path);
    for (fs::path above = path; added_.insert(hash_value(above)).second;) above = above.parent_path();
    const fs::file_type there = type_at(place);
    if (header.type == archive::Entry::Type::directory) {
      if (directories_.size() < kMostTimedDirectories) directories_[path] = header.mtime;
      if (there == fs::file_type::directory) return;
    }
    // Truncating instead would write through a link, hard or symbolic.
    if (there != fs::file_type::not_found) remove(path);
    if (header.is_special) return;
    if (!header.hard_link_to.empty()) return add_hard_link(header, place);
    if (header.type == archive::Entry::Type::directory) return make_open_directory(root_, path);
    if (header.type == archive::Entry::Type::link) {
      checked(::symlink(header.link_target.c_str(), place.c_str()), "make the link", header.path);
    } else {
      const UniqueFd file(checked(::open(place.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                                  "create", header.path));
      checked(::fchmod(file.get(), header.executable ? 0755 : 0644), "set the mode of", header.path);
      reader.copy_content(header, file.get(), [this](std::size_t) { checkpoint_(); });
    }
    keep_mtime(place, header.mtime);
  }

  // Neighbours in a layer mostly share one.
  fs::path parent_of(const Header& header) {
    const fs::path named = parent_named(header.names);
    if (!last_parent_ || last_parent_->first != named) {
      const auto resolved = resolve_directory(root_, named, [this] { count(0); });
      if (!resolved) archive::refuse_entry(header.path, "lies beneath a file, or a loop of links");
      last_parent_.emplace(named, *resolved);
    }
    return last_parent_->second;
  }

  // link(2) does not follow a link at the end of its source.
  void add_hard_link(const Header& header, const fs::path& place) const {
    const auto parent = resolve_directory(root_, parent_named(header.hard_link_to));
    const fs::path other = parent ? on_host(root_, *parent / header.hard_link_to.back()) : fs::path();
    if (!parent || (type_at(other) != fs::file_type::regular && type_at(other) != fs::file_type::symlink))
      archive::refuse_entry(header.path, "is a hard link to a file that the image does not have");
    checked(::link(other.c_str(), place.c_str()), "make the hard link", header.path);
  }

  void white_out(const Header& header) {
    const std::string name = header.names.back().substr(kWhiteout.size());
    if (name.empty() || name == "." || name == "..") archive::refuse_entry(header.path, "removes no name");
    const auto parent = resolve_directory(root_, parent_named(header.names));
    if (!parent) return;
    if (header.names.back() == kOpaque) {
      empty_of_lower_layers(*parent);
    } else {
      remove_of_lower_layers(*parent / name);
    }
  }

  // A whiteout spares what its own layer brings, whichever of the two comes first.
  void remove_of_lower_layers(const fs::path& path) {
    checkpoint_();
    if (!added_.contains(hash_value(path))) {
      remove(path);
    } else if (type_at(on_host(root_, path)) == fs::file_type::directory) {
      empty_of_lower_layers(path);
    }
  }

  void empty_of_lower_layers(const fs::path& directory) {
    for (const fs::path& entry : entries_of(on_host(root_, directory)))
      remove_of_lower_layers(directory / entry.filename());
  }

  void remove(const fs::path& path) {
    last_parent_.reset();
    remove_entry(on_host(root_, path));
  }

  const fs::path root_;
  const archive::Limits limits_;
  const Checkpoint& checkpoint_;
  archive::Totals totals_;
  // Hashes of the paths of this layer, and of their parents. A collision only spares one of the image's
  // files.
  std::unordered_set<std::size_t> added_;
  std::optional<std::pair<fs::path, fs::path>> last_parent_;  // As it is named, and resolved.
  std::map<std::string, std::time_t> directories_;
};

}  // namespace

fs::path on_host(const fs::path& root, const fs::path& resolved) { return root.native() + resolved.native(); }

std::optional<fs::path> resolve_directory(const fs::path& root, const fs::path& path,
                                          const std::function<void()>& make) {
  archive::Components ahead;  // The next name is last.
  const auto put_ahead = [&](const fs::path& more) {
    const archive::Components names = archive::components_of(more.native());
    ahead.insert(ahead.end(), names.rbegin(), names.rend());
  };
  put_ahead(path);
  fs::path reached = "/";
  for (int links = 0; !ahead.empty();) {
    fs::path next = ahead.back() == ".." ? reached.parent_path() : reached / ahead.back();
    ahead.pop_back();
    const fs::file_type type = type_at(on_host(root, next));
    if (type == fs::file_type::symlink) {
      if (++links > kMostLinksFollowed) return std::nullopt;
      const fs::path target = fs::read_symlink(on_host(root, next));
      if (target.is_absolute()) reached = "/";
      put_ahead(target);
      continue;
    }
    if (type == fs::file_type::not_found && make) {
      make();
      make_open_directory(root, next);
    } else if (type != fs::file_type::directory) {
      return std::nullopt;
    }
    reached = std::move(next);
  }
  return reached;
}

void remove_entry(const fs::path& path) {
  if (type_at(path) == fs::file_type::directory) {
    remove_tree(path);
  } else {
    fs::remove(path);
  }
}

void unpack_layers(const std::vector<fs::path>& layers, const fs::path& root, std::uint64_t max_size,
                   const Checkpoint& checkpoint) {
  make_open_directory(root, "/");
  LayerWriter writer(root, max_size, checkpoint);
  for (const fs::path& layer : layers) writer.apply(layer);
  writer.set_times_of_directories();
}

}  // namespace trimus::worker
