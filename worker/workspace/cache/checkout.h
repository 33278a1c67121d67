#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "shared/layer/layer.h"
#include "shared/tree/scan.h"
#include "worker/workspace/cache/trees.h"

namespace trimus::worker {

// What a run did to a checkout, found in one scan.
struct Survey {
  std::vector<Scanned> entries;
  std::uint64_t size = 0;  // On disk, of all that is there.
};

// What is known of the files in one directory, which serves run after run. The worker writes only what
// differs from the tree that is wanted next. It knows a file to be as it wrote it by its stamp, which no run
// can forge. One thread at a time may call it, and only while no process can change the directory.
class Checkout {
 public:
  // The directory must hold what this knows and no more, as an empty one does at first and strip() leaves it.
  // `target` is whole, and has times. `modes` is empty, or has one for each entry, with 0 for the usual. Each
  // must let the owner read.
  void sync(const std::filesystem::path& root, const layer::Tree& target,
            const std::vector<const layer::Layer*>& layers, const std::optional<Account>& owner,
            const Checkpoint& checkpoint, const std::vector<mode_t>& modes = {});

  // `tracked` names new files that no rule ignores, and gains those to which the run moved a known file.
  // `start` is what the patch applies to. Leaves all readable by its owner. Throws Oversize.
  Survey survey(const std::filesystem::path& root, const layer::Tree& start, const IgnoreRules& rules,
                std::set<std::string>& tracked, const Checkpoint& checkpoint) const;
  // The version of a surveyed entry, which has no id unless it is as it was written.
  std::optional<layer::Version> version_of(const Scanned& entry) const;

  // Whether stamps can be relied on there, so that it can serve another run.
  bool is_reusable() const { return is_reusable_; }
  // Moves all that differs from what was written into the new directory `kept`, and forgets what is then
  // missing. False, having done nothing, if the run has left marks on the top directory itself.
  bool strip(const std::filesystem::path& root, const Survey& survey, const std::filesystem::path& kept);
  // Undoes strip() in a directory that has been brought to the same tree, and removes `kept`. If a crash cut
  // either short, it also finishes this, or undoes that.
  static void restore(const std::filesystem::path& root, const std::filesystem::path& kept);

  // Null if it does not hold that entry.
  const Stamp* stamp_of(const layer::Entry& entry) const;
  std::size_t entry_count() const { return known_.size(); }
  // Of what strip() left in it.
  std::uint64_t disk_size() const { return disk_size_; }

 private:
  struct Known {
    layer::Entry entry;
    Stamp stamp;
    mode_t mode = 0;  // If one was asked for.
  };
  class Sync;

  const Known* find(const std::string& path) const;
  std::set<std::string> find_moved(const std::filesystem::path& root, Survey& survey,
                                   const layer::Tree& start, const Checkpoint& checkpoint) const;

  std::vector<Known> known_;  // In the order of their paths.
  std::uint64_t disk_size_ = 0;
  std::int64_t synced_at_ = 0;
  bool is_reusable_ = false;
  // Where find() last ended. Lookups mostly come in order.
  mutable std::size_t hint_ = 0;
};

}  // namespace trimus::worker
