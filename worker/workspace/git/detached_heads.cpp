#include "worker/workspace/git/detached_heads.h"

#include <algorithm>

#include "shared/os/io.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "shared/tree/tree_reader.h"
#include "worker/workspace/git/process.h"

namespace trimus::worker {
namespace {

constexpr std::size_t kLargestReflog = 64 * kMiB;
constexpr std::size_t kMostDetachedHeads = 10'000;

// Empty if it is not a regular file.
std::string text_in(const Directory& directory, const std::string& name) {
  const auto entry = directory.find(name);
  return entry && entry->is_file() ? read_all(directory.open_file(name).get(), kLargestReflog, name) : "";
}

class DetachedHeads {
 public:
  explicit DetachedHeads(layer::Hash hash) : digits_(layer::id_of(hash, "", "tree").hex().size()) {}

  void add(std::string_view id) {
    if (id.size() != digits_ || id.find_first_not_of("0123456789abcdef") != id.npos) return;
    if (lines.size() >= kMostDetachedHeads * (digits_ + 1))
      throw Oversize("it left a detached HEAD too many times");
    lines.append(id).push_back('\n');
  }

  // A line is "OLD NEW WHO\tMESSAGE". Git's message names the branch that it leaves, or else OLD.
  void add_from_reflog(const Directory& git) {
    constexpr std::string_view kLeaving = "\tcheckout: moving from ";
    const std::optional<Directory> logs = git.enter("logs");
    const std::string reflog = logs ? text_in(*logs, "HEAD") : "";
    for (std::string_view rest = reflog; !rest.empty();) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(std::min(rest.size(), line.size() + 1));
      const std::size_t message = line.find(kLeaving);
      if (message == line.npos || message < 2 * digits_ + 1) continue;
      const std::string_view old = line.substr(0, digits_);
      if (line.substr(message + kLeaving.size()).starts_with(old) && line.substr(digits_ + 1, digits_) != old)
        add(old);
    }
  }

  std::string lines;

 private:
  const std::size_t digits_;
};

}  // namespace

std::string detached_heads(const GitContext& context, const RunRepository& run,
                           const std::string& directory) {
  const Directory files(run.files);
  TreeReader tree(files);
  const Directory& git = tree.open(directory + ".git/");
  DetachedHeads heads(run.hash);
  heads.add_from_reflog(git);
  if (const auto worktrees = git.enter("worktrees")) {
    worktrees->for_each([&](const Directory::Entry& entry) {
      check_progress(context);
      const auto worktree = worktrees->enter(entry.name);
      if (!worktree) return;
      heads.add(trim(text_in(*worktree, "HEAD")));
      heads.add_from_reflog(*worktree);
    });
  }
  return std::move(heads.lines);
}

}  // namespace trimus::worker
