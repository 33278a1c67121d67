#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "shared/archive/archive.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "worker/workspace/results/artifacts.h"
#include "worker/workspace/results/outbox.h"
#include "worker/workspace/results/secret_check.h"

namespace trimus::worker {
namespace {

// An artifact with the very name of one that was `sent` is replaced on purpose. The others that clash are
// lost.
std::vector<LeftOut> give_way_to_outbox(std::vector<std::string>& paths, const std::vector<std::string>& sent,
                                        RunLog& log) {
  const std::vector<std::string> clashes = remove_clashes(paths, sent);
  if (clashes.empty()) return {};
  log.notice(fmt::format("the outbox's files take the place of {} of the workspace's artifacts, such as {}",
                         clashes.size(), quote(log.redactor().redact(clashes.front()))));
  const std::set<std::string_view> replaced(sent.begin(), sent.end());
  std::vector<LeftOut> lost;
  for (const std::string& path : clashes) {
    if (!replaced.contains(path))
      lost.push_back({path, Omission::kUnsupported, "a file or directory of the outbox is in its way"});
  }
  return lost;
}

// Chooses artifacts from the workspace and the outbox, and packs them.
class ArtifactArchive {
 public:
  enum Root : std::uint8_t { kWorkspace, kOutbox };

  ArtifactArchive(const Collection& collection, std::vector<LeftOut>& left_out)
      : collection_(collection), left_out_(left_out) {}

  // `directory` must outlive this.
  void offer(Root root, const Directory& directory, const fs::path& path, Artifacts found, const Work* work) {
    Place& place = places_.at(root).emplace(directory, path, work, collection_);
    std::ranges::move(found.directories, std::back_inserter(found.paths));
    std::ranges::sort(found.paths);
    for (std::string& name : found.paths) {
      const layer::Version version = place.content.open_up(name);
      items_.push_back({root, {std::move(name), version}});
    }
  }

  // The smallest come first. A sparse file can be of any size, so one that cannot fit is not read.
  void choose() {
    std::ranges::stable_sort(items_, {}, [](const Item& item) { return item.file.version.size; });
    std::uint64_t room = collection_.max_result_size;
    std::vector<Item> chosen;
    for (Item& item : items_) {
      collection_.checkpoint();
      if (item.file.version.size > room || chosen.size() == archive::Limits().entries) {
        leave_out_as_too_large(item);
      } else if (auto verdict = places_.at(item.root)->check.judge(item.file, item.file.path)) {
        left_out_.push_back(std::move(*verdict));
      } else {
        room -= item.file.version.size;
        chosen.push_back(std::move(item));
      }
    }
    items_ = std::move(chosen);
  }

  // Returns the workspace's paths that are in it.
  std::set<std::string> attach() {
    const TemporaryDirectory scratch(collection_.scratch);
    const fs::path file = scratch.path() / "artifacts";
    while (!items_.empty()) {
      std::vector<std::string> skipped = pack(file);
      // What does not compress comes out a little larger than it went in.
      if (const std::uint64_t size = fs::file_size(file); size > collection_.max_result_size) {
        shed(size - collection_.max_result_size);
        continue;
      }
      collection_.run.journal().attach_file(FileKind::artifacts, file);
      std::set<std::string> delivered;
      for (Item& item : items_) {
        if (item.root == kWorkspace) delivered.insert(std::move(item.file.path));
      }
      for (std::string& path : skipped) {
        delivered.erase(path);
        left_out_.push_back(
            {std::move(path), Omission::kUnsupported, "its path is too long, or it cannot be read"});
      }
      return delivered;
    }
    return {};
  }

 private:
  struct Place {
    Place(const Directory& directory, fs::path where, const Work* work, const Collection& collection)
        : path(std::move(where)),
          content(directory, collection.checkpoint),
          check(content, work, collection) {}

    fs::path path;
    TreeContent content;
    SecretCheck check;
  };

  struct Item {
    Root root = kWorkspace;
    layer::Entry file;
  };

  void leave_out_as_too_large(const Item& item) {
    left_out_.push_back(too_large(item.file.path, item.file.version.size, collection_.max_result_size));
  }

  void shed(std::uint64_t excess) {
    constexpr std::uint64_t kLeastForAnEntry = 8;
    for (std::uint64_t freed = 0; freed < excess && !items_.empty(); items_.pop_back()) {
      freed += items_.back().file.version.size + kLeastForAnEntry;
      leave_out_as_too_large(items_.back());
    }
  }

  // Returns the paths that could not be packed.
  std::vector<std::string> pack(const fs::path& file) const {
    std::vector<archive::Selection> selections(places_.size());
    for (const Item& item : items_) {
      archive::Selection& selection = selections[item.root];
      if (selection.paths.empty()) selection.root = places_.at(item.root)->path;
      selection.paths.push_back(item.file.path);
    }
    std::erase_if(selections, [](const archive::Selection& selection) { return selection.paths.empty(); });
    return archive::pack(std::move(selections), open_file(file, O_WRONLY | O_CREAT | O_TRUNC).get(),
                         {.limits = {.bytes = collection_.max_result_size},
                          .progress = [&](auto) { collection_.checkpoint(); }})
        .skipped;
  }

  const Collection& collection_;
  std::vector<LeftOut>& left_out_;
  std::array<std::optional<Place>, 2> places_;
  std::vector<Item> items_;
};

}  // namespace

std::set<std::string> collect_artifacts(const Directory& files, const fs::path& files_path,
                                        const std::vector<std::string>& patterns, const Outbox* outbox,
                                        const fs::path& outbox_path, const Work* work,
                                        const Collection& collection) {
  Artifacts found = patterns.empty() ? Artifacts() : find_artifacts(files, patterns, collection.checkpoint);
  for (const std::string& pattern : found.unmatched)
    collection.log.notice("no file matches the artifact " + quote(pattern));
  Artifacts sent = outbox != nullptr ? outbox->files(collection.checkpoint) : Artifacts();
  std::vector<LeftOut> left_out = give_way_to_outbox(found.paths, sent.paths, collection.log);
  // An empty directory gives way to any file, and is there anyway if the other side has something in it.
  remove_clashes(found.directories, sent.paths);
  remove_clashes(sent.directories, found.paths);
  for (std::string& path : sent.repositories)
    left_out.push_back({std::move(path), Omission::kUnsupported, "artifacts never hold a .git"});
  for (std::string& name : outbox != nullptr ? outbox->stray_entries() : std::vector<std::string>()) {
    left_out.push_back({std::move(name), Omission::kUnsupported,
                        "in $TRIMUS_OUTBOX, only question, text, data.json and files/ are read"});
  }

  std::optional<Directory> sent_files;
  ArtifactArchive packed(collection, left_out);
  packed.offer(ArtifactArchive::kWorkspace, files, files_path, std::move(found), work);
  if (!sent.paths.empty() || !sent.directories.empty()) {
    const fs::path path = outbox_path / Outbox::kFiles;
    packed.offer(ArtifactArchive::kOutbox, sent_files.emplace(path), path, std::move(sent), nullptr);
  }
  packed.choose();
  std::set<std::string> delivered = packed.attach();
  report_left_out(Omission::Part::artifacts, std::move(left_out), collection.log);
  return delivered;
}

}  // namespace trimus::worker
