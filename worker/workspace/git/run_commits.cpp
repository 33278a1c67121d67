#include "worker/workspace/git/run_commits.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <unordered_map>

#include "shared/base/invalid_input.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/workspace/git/objects.h"

namespace trimus::worker {
namespace {

// Messages and paths are held in memory, and go into a layer's index.
constexpr std::uint64_t kMostCommitText = 64 * kMiB;

// What the commits have used of their limits.
class CommitBudget {
 public:
  explicit CommitBudget(std::uint64_t max_size) : max_size_(max_size) {}

  void add_content(std::uint64_t size) {
    size_ += size;
    if (size_ <= max_size_) return;
    throw Oversize(fmt::format("they hold more than {} (workspaces.max_result_size in worker.toml)",
                               format_size(max_size_)));
  }

  void add_text(std::uint64_t size) {
    add_content(size);
    text_ += size;
    if (text_ > kMostCommitText)
      throw Oversize("their messages and lists of files hold more than " + format_size(kMostCommitText));
  }

 private:
  const std::uint64_t max_size_;
  std::uint64_t size_ = 0;
  std::uint64_t text_ = 0;
};

layer::Commit parse_commit(const layer::ObjectId& id, std::string_view text) {
  layer::Commit commit{.id = id};
  const std::size_t gap = text.find("\n\n");
  if (gap != text.npos) commit.message = text.substr(gap + 2);
  for (const std::string& line : split(text.substr(0, gap), '\n')) {
    const std::size_t space = line.find(' ');
    const std::string_view key = std::string_view(line).substr(0, space);
    const std::string value = line.substr(space + 1);
    // Git too reads no parent after the author.
    if (key == "parent" && commit.author.empty()) commit.parents.push_back(layer::ObjectId::from_hex(value));
    if (key == "author" && commit.author.empty()) commit.author = value;
    if (key == "committer" && commit.committer.empty()) commit.committer = value;
  }
  if (commit.author.empty() || commit.committer.empty())
    throw InvalidInput("the commit " + id.hex() + " has no author or no committer");
  return commit;
}

// From ":MODE MODE ID ID STATUS". The size is not known yet.
layer::Version parse_change(const std::string& line, layer::Hash hash) {
  const std::vector<std::string> words = split(line, ' ');
  if (words.size() != 5) throw InvalidInput("git listed " + quote(line));
  const layer::Kind kind = layer::parse_git_mode(words[1]);
  if (kind == layer::Kind::absent) return {};
  const layer::ObjectId id = layer::ObjectId::from_hex(words[3]);
  if (kind == layer::Kind::directory || id.hash() != hash) throw InvalidInput("git listed " + quote(line));
  return {kind, id};
}

// Reads one commit's changes, and gives the line that follows them.
std::optional<std::string> read_diff(GitProcess& git, layer::Commit& commit, RunCommits& found,
                                     CommitBudget& budget) {
  constexpr std::string_view kNewTree = ":000000 040000 ";
  constexpr std::string_view kOldTree = ":040000 ";
  std::vector<std::string> empty;
  std::optional<std::string> line;
  while ((line = git.next('\0')) && line->starts_with(':')) {
    std::string path = git.expect('\0');
    budget.add_text(line->size() + path.size());
    // A tree comes just before what it holds.
    if (!empty.empty() && path.starts_with(empty.back())) empty.pop_back();
    if (line->starts_with(kNewTree)) {
      empty.push_back(std::move(path.append(1, '/')));
    } else if (!line->starts_with(kOldTree)) {
      check_git_path(path);
      commit.changes.push_back({std::move(path), parse_change(*line, commit.id.hash())});
    }
  }
  sort_git_entries(commit.changes);
  found.empty_trees.insert(empty.begin(), empty.end());
  return line;
}

void read_changes(const GitContext& context, const GitPlace& place, RunCommits& found, CommitBudget& budget) {
  std::vector<layer::Commit>& commits = found.commits;
  std::string pairs;
  for (const layer::Commit& commit : commits)
    pairs += commit.id.hex() + (commit.parents.empty() ? "" : ' ' + commit.parents.front().hex()) + '\n';
  GitProcess git(context, place,
                 "exec git diff-tree --stdin --always --root -r -t -z --raw --no-abbrev --no-renames "
                 "--ignore-submodules=none",
                 pairs);
  std::optional<std::string> line = git.next('\0');
  for (layer::Commit& commit : commits) {
    if (line != commit.id.hex()) throw std::runtime_error("git cannot compare the commit " + commit.id.hex());
    line = read_diff(git, commit, found, budget);
  }
  git.finish();
}

// Also gives each change its size.
std::shared_ptr<const layer::Layer> read_contents(const GitContext& context, const GitPlace& place,
                                                  std::vector<layer::Commit>& commits, CommitBudget& budget) {
  std::vector<layer::ObjectId> ids;
  std::unordered_map<layer::ObjectId, std::uint64_t> sizes;
  for (const layer::Commit& commit : commits) {
    for (const layer::Entry& entry : commit.changes) {
      if (entry.version.has_content() && sizes.emplace(entry.version.id, 0).second)
        ids.push_back(entry.version.id);
    }
  }
  const fs::path path = context.scratch / "commits.layer";
  UniqueFd file = open_file(path, O_RDWR | O_CREAT | O_EXCL);
  fs::remove(path);
  const layer::Hash hash = commits.front().id.hash();
  layer::Writer writer(file.get(), hash);
  read_objects(context, place, "blob", ids,
               [&](const layer::ObjectId& id, std::uint64_t size, const ObjectBytes& bytes) {
                 budget.add_content(size);
                 writer.add(size, bytes);
                 sizes[id] = size;
               });
  writer.finish({.hash = hash});
  for (layer::Commit& commit : commits) {
    for (layer::Entry& entry : commit.changes) {
      if (entry.version.has_content()) entry.version.size = sizes.at(entry.version.id);
    }
  }
  return std::make_shared<const layer::Layer>(std::move(file));
}

}  // namespace

RunCommits read_commits(const GitContext& context, const GitPlace& place, const layer::ObjectId& first_commit,
                        const std::vector<layer::ObjectId>& ids) {
  RunCommits found{first_commit};
  CommitBudget budget(context.config.max_result_size);
  read_objects(context, place, "commit", ids,
               [&](const layer::ObjectId& id, std::uint64_t size, const ObjectBytes& bytes) {
                 budget.add_text(size);
                 std::string text;
                 bytes([&](std::string_view piece) { text += piece; });
                 found.commits.push_back(parse_commit(id, text));
                 found.headers += text.substr(0, text.find("\n\n")) + '\n';
               });
  read_changes(context, place, found, budget);
  found.contents = read_contents(context, place, found.commits, budget);
  return found;
}

}  // namespace trimus::worker
