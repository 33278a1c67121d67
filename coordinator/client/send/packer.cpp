#include "coordinator/client/send/packer.h"

#include <fcntl.h>

#include <algorithm>
#include <deque>
#include <future>
#include <mutex>
#include <unordered_set>

#include "shared/crypto/sha256.h"
#include "shared/text/units.h"
#include "shared/tree/nameless_file.h"
#include "shared/tree/parallel.h"

namespace trimus::cli {
namespace {

// Smaller files are read in groups, each by a thread of its own, and wait in memory for their turn.
constexpr std::uint64_t kLargestHeldFile = 8 * kMiB;
constexpr std::uint64_t kGroupBytes = kMiB;
constexpr std::size_t kGroupFiles = 500;

constexpr std::uint64_t kAlwaysSmallDifference = 256 * kKiB;
constexpr std::uint64_t kDifferencesInWhole = 8;
constexpr std::uint64_t kBytesOfEntry = 32;

// With a path, it names an attachment of a first layer. So any checkout can tell which files were sensitive.
constexpr const char* kSensitive = "sensitive/";

using Ids = std::unordered_set<layer::ObjectId>;

Ids ids_in(const layer::Tree& tree) {
  Ids ids;
  for (const layer::Entry& entry : tree) {
    if (entry.version.has_content()) ids.insert(entry.version.id);
  }
  return ids;
}

// A first layer travels whole, with the content that a difference replaces. So it is given up once it holds
// a sensitive file that the tree no longer has, a file that is now kept at home, or much that is replaced.
bool holds_too_much(const FirstLayer& first, const layer::Tree& changes, const Directory& root) {
  const Ids moved = ids_in(changes);
  std::uint64_t replaced = 0;
  for (const layer::Entry& change : changes) {
    const layer::Version old = layer::find(first.manifest.entries, change.path);
    if (!old.has_content() || moved.contains(old.id)) continue;
    if (first.manifest.attachments.contains(kSensitive + change.path)) return true;
    struct stat status{};
    if (change.version.kind == layer::Kind::absent &&
        ::fstatat(root.fd(), change.path.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0)
      return true;
    replaced += old.size;
  }
  const std::uint64_t whole = layer::size_of(first.manifest.entries);
  return replaced > (first.may_be_another_project ? whole / 16 : kAlwaysSmallDifference + whole / 2);
}

}  // namespace

bool is_small_difference(std::uint64_t size, std::uint64_t whole_size) {
  return size <= kAlwaysSmallDifference + whole_size / kDifferencesInWhole;
}

Packer::Packer(WorkingTree& tree, const OwnCredentials& own, ReportProgress progress)
    : tree_(tree), own_(own), progress_(std::move(progress)), root_(tree.directory()) {}

layer::ObjectId Packer::hash(std::uint64_t size, const FileReader::Content& content,
                             const layer::Sink& also) const {
  layer::Digest digest(tree_.hash(), "blob", size);
  content([&](std::string_view piece) {
    digest.add(piece);
    also(piece);
  });
  return digest.finish();
}

void Packer::read_unread() {
  std::vector<File*> unread;
  std::uint64_t total = 0;
  for (File& file : tree_.files()) {
    if (file.state != File::State::unread) continue;
    unread.push_back(&file);
    total += file.size();
  }
  std::mutex mutex;
  std::uint64_t done = 0;
  const layer::Sink count = [&](std::string_view piece) {
    const std::lock_guard lock(mutex);
    progress_("hashing", done += piece.size(), total);
  };
  in_parallel(unread.size(), 1, [&](std::size_t first, std::size_t end) {
    FileReader reader(root_, own_);
    for (std::size_t index = first; index < end; ++index) {
      reader.read(*unread[index], [&](std::uint64_t size, const FileReader::Content& content) {
        return hash(size, content, count);
      });
    }
  });
}

std::vector<std::string> Packer::read_group(std::span<File* const> files) const {
  std::vector<std::string> contents(files.size());
  FileReader reader(root_, own_);
  for (std::size_t index = 0; index < files.size(); ++index) {
    reader.read(*files[index], [&](std::uint64_t size, const FileReader::Content& content) {
      contents[index].reserve(size);
      return hash(size, content, [&](std::string_view piece) { contents[index] += piece; });
    });
  }
  return contents;
}

bool Packer::write(const std::vector<File*>& files, layer::Writer& writer) {
  std::uint64_t total = 0;
  for (const File* file : files) total += file->size();
  std::uint64_t done = 0;
  std::deque<std::pair<std::span<File* const>, std::future<std::vector<std::string>>>> groups;
  const auto write_groups = [&](std::size_t left_pending) {
    for (; groups.size() > left_pending; groups.pop_front()) {
      const std::vector<std::string> contents = groups.front().second.get();
      for (std::size_t index = 0; index < contents.size(); ++index) {
        const File& file = *groups.front().first[index];
        if (tree_.sends(file)) writer.add(file.id, contents[index]);
        done += contents[index].size();
      }
      progress_("packing", done, total);
    }
  };
  const FileReader::Store stream = [&](std::uint64_t size, const FileReader::Content& content) {
    return writer.add(size, [&](const layer::Sink& take) {
      content([&](std::string_view piece) {
        take(piece);
        progress_("packing", done += piece.size(), total);
      });
    });
  };

  for (std::span<File* const> rest(files); !rest.empty();) {
    std::size_t count = 0;
    for (std::uint64_t bytes = 0; count < std::min(rest.size(), kGroupFiles) && bytes < kGroupBytes &&
                                  rest[count]->size() <= kLargestHeldFile;)
      bytes += rest[count++]->size();
    if (count > 0) {
      const auto how = count == files.size() ? std::launch::deferred : std::launch::async;
      groups.emplace_back(rest.first(count), std::async(how, &Packer::read_group, this, rest.first(count)));
      write_groups(tree_threads());
    } else {
      write_groups(0);
      FileReader(root_, own_).read(*rest[count++], stream);
      if (!tree_.sends(*rest.front())) return false;
    }
    rest = rest.subspan(count);
  }
  write_groups(0);
  return true;
}

PackedLayer Packer::pack(const std::vector<File*>& files, const std::function<layer::Manifest()>& manifest) {
  // Each failure settles that one more file is not sent.
  for (;; read_unread()) {
    std::vector<File*> wanted = files;
    std::erase_if(
        wanted, [&](const File* file) { return file->state != File::State::unread && !tree_.sends(*file); });
    PackedLayer packed{.file = nameless_file()};
    // Hashed meanwhile, since a second pass would have one processor to itself.
    Sha256 sha256;
    layer::Writer writer(packed.file.get(), tree_.hash(), [&](std::string_view bytes) { sha256.add(bytes); });
    if (!write(wanted, writer)) continue;
    packed.manifest = manifest();
    packed.identity.size = writer.finish(packed.manifest);
    packed.identity.sha256 = sha256.finish_hex();
    return packed;
  }
}

PackedLayer Packer::pack_whole() {
  std::vector<File*> files;
  for (File& file : tree_.files()) {
    if (!file.is_directory()) files.push_back(&file);
  }
  return pack(files, [&] {
    layer::Manifest manifest = tree_.manifest();
    for (const auto& [path, version] : tree_.sensitive_files())
      manifest.attachments[kSensitive + path] = version;
    return manifest;
  });
}

std::optional<PackedLayer> Packer::pack_difference(const FirstLayer& first) {
  if (first.manifest.hash != tree_.hash()) return std::nullopt;
  read_unread();
  const auto compare = [&] {
    layer::Manifest manifest = tree_.manifest();
    manifest.entries = layer::difference(first.manifest.entries, manifest.entries);
    return manifest;
  };
  const layer::Manifest changes = compare();
  if (changes.entries.empty() && changes.ignore_rules == first.manifest.ignore_rules &&
      changes.head == first.manifest.head)
    return PackedLayer{.manifest = changes};

  Ids lacking = ids_in(changes.entries);
  for (const layer::Entry& entry : first.manifest.entries) lacking.erase(entry.version.id);
  std::vector<File*> files;
  std::uint64_t cost = kBytesOfEntry * changes.entries.size();
  for (const layer::Entry& entry : changes.entries) {
    if (!lacking.contains(entry.version.id)) continue;
    files.push_back(&*std::ranges::lower_bound(tree_.files(), entry.path, {}, &File::path));
    cost += entry.version.size;
  }
  const std::uint64_t whole = tree_.size() + kBytesOfEntry * tree_.files().size();
  if (!is_small_difference(cost, whole) || holds_too_much(first, changes.entries, root_)) return std::nullopt;

  // Packing reads a file again, and it may have changed by then.
  const auto is_as_compared = [&](const File* file) {
    return tree_.sends(*file) && layer::find(changes.entries, file->path) == file->version();
  };
  return pack(files, [&] { return std::ranges::all_of(files, is_as_compared) ? changes : compare(); });
}

}  // namespace trimus::cli
