#include "coordinator/client/apply/branch.h"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <set>

#include "coordinator/client/apply/blob_store.h"
#include "shared/base/invalid_input.h"
#include "shared/layer/encoding.h"
#include "shared/text/strings.h"

namespace trimus::cli::apply {
namespace {

// Each costs a few processes.
constexpr std::size_t kMostCommits = 10'000;

struct Stored {
  Kind kind = Kind::absent;
  std::string id;

  bool operator==(const Stored&) const = default;
};
using Edits = std::map<std::string, Stored>;  // By the path within the workspace.

void require_new_branch(const std::string& name, const Git& git) {
  if (name.starts_with('-') || name == "HEAD" || !git.find_line({"check-ref-format", "refs/heads/" + name}))
    throw InvalidInput("--branch: git allows no branch with the name " + quote(name));
  if (git.find_line({"show-ref", "--verify", "refs/heads/" + name}) ||
      git.find_line({"symbolic-ref", "--quiet", "HEAD"}) == "refs/heads/" + name)
    throw InvalidInput("--branch: the branch " + quote(name) + " exists already; choose another name");
}

std::string find_base(const layer::Manifest& result, const Git& git) {
  if (result.head.empty()) return git.find_line({"rev-parse", "--verify", "--quiet", "HEAD"}).value_or("");
  std::string head = result.head.hex();
  if (git.existing({head}, "commit").empty()) {
    throw InvalidInput("--branch: this repository lacks the commit " + head +
                       ", on which the task's files stood; fetch it first");
  }
  return head;
}

layer::Tree together(const layer::Tree& one, const layer::Tree& other) {
  layer::Tree both;
  std::ranges::set_union(one, other, std::back_inserter(both), {}, &layer::Entry::path, &layer::Entry::path);
  return both;
}

class BranchMaker {
 public:
  BranchMaker(const BranchRequest& request, const layer::Manifest& result, Contents& contents, const Git& git,
              const fs::path& scratch)
      : request_(request),
        result_(result),
        before_(together(result.before, result.as_sent)),
        after_(together(result.entries, result.as_sent)),
        git_(git),
        prefix_(git.line({"rev-parse", "--show-prefix"})),
        no_id_(git.line({"rev-parse", "--show-object-format"}) == "sha256" ? 64 : 40, '0'),
        has_real_history_(!result.head.empty() && result.first_commit == result.head),
        blobs_(git, contents, scratch),
        branch_{find_base(result, git)} {}

  Branch make() && {
    read_base();
    has_lost_unknown_file_ = std::ranges::any_of(before_, [&](const layer::Entry& entry) {
      return entry.version.has_content() && is_unknown_and_gone(entry.path);
    });
    store_blobs();
    for (const layer::Commit& commit : result_.commits) {
      for (const layer::Entry& entry : commit.changes) committed_.insert(entry.path);
    }
    std::string start = branch_.base;
    if (!has_real_history_ && !request_.is_clone)
      start = add_own_commit(start, uncommitted_when_sent(),
                             "Changes that were uncommitted when task {} was sent");
    std::string tip = start;
    std::map<layer::ObjectId, std::string> made{{result_.first_commit, start}};
    for (const layer::Commit& commit : result_.commits) tip = made[commit.id] = replay(commit, made, start);
    tip = add_own_commit(tip, edits_for(after_), "Changes that task {} left uncommitted");
    if (tip == start) branch_.commits.clear();
    if (!branch_.commits.empty() && !request_.is_dry_run) {
      // The empty old value makes it fail if the branch has appeared meanwhile.
      git_.run({"update-ref", "--no-deref", "-m", "trimus apply " + request_.task,
                "refs/heads/" + request_.name, tip, ""});
    }
    return std::move(branch_);
  }

 private:
  void read_base() {
    if (branch_.base.empty()) return;
    for (const std::string& line : split(git_.run({"ls-tree", "-r", "-z", branch_.base}), '\0')) {
      const std::size_t tab = line.find('\t');
      if (tab == std::string::npos) continue;
      const Git::Words words = split(line.substr(0, tab), ' ');
      base_files_[line.substr(tab + 1)] = {layer::parse_git_mode(words.at(0)), words.at(2)};
    }
  }

  Stored in_base(const std::string& path) const {
    const auto found = base_files_.find(path);
    return found != base_files_.end() ? found->second : Stored();
  }

  // `as_stored` has ids that need no cleaning, whatever their path.
  void ask_for_blobs(const layer::Tree& tree, const std::set<std::string>& as_stored = {}) {
    for (const layer::Entry& entry : tree) {
      // A file that was committed with CRLF stays so, whatever the attributes have said since.
      const Version sent = layer::find(before_, entry.path);
      const bool is_never_converted = sent.size > 0 && sent.id.hex() == in_base(entry.path).id;
      const std::string id = entry.version.id.hex();
      const bool is_clean = id == in_base(entry.path).id || as_stored.contains(id);
      blobs_.ask_for(entry.path, entry.version, !request_.is_clone && !is_never_converted && !is_clean);
    }
  }

  void store_blobs() {
    if (!has_real_history_) ask_for_blobs(sent_versions());
    for (const layer::Commit& commit : result_.commits) {
      // On real history, `git mv` moves what the repository stores.
      std::set<std::string> moved;
      for (const layer::Entry& entry : commit.changes) {
        if (has_real_history_ && entry.version.kind == Kind::absent) moved.insert(in_base(entry.path).id);
      }
      ask_for_blobs(commit.changes, moved);
    }
    ask_for_blobs(after_);
    blobs_.store();
  }

  // The run had a submodule as plain files, which belong to another repository.
  bool is_in_submodule(const std::string& path) const {
    for (std::size_t slash = path.find('/'); slash != std::string::npos; slash = path.find('/', slash + 1)) {
      if (in_base(path.substr(0, slash)).kind == Kind::submodule) return true;
    }
    return false;
  }

  Edits edits_for(const layer::Tree& tree) {
    Edits edits;
    for (const layer::Entry& entry : tree) {
      const Version& version = entry.version;
      if (is_in_submodule(entry.path)) {
        if (version.kind != Kind::directory) branch_.left_out[entry.path] = "it is in a submodule";
      } else if (version.has_content()) {
        edits[entry.path] = {version.kind, blobs_.id_of(entry.path, version)};
      } else if (version.kind == Kind::submodule) {
        edits[entry.path] = {version.kind, version.id.hex()};
      } else if (version.kind == Kind::absent || in_base(entry.path).kind != Kind::submodule) {
        edits[entry.path] = {};
      }
    }
    return edits;
  }

  bool is_unknown_and_gone(const std::string& path) const {
    return in_base(path).kind == Kind::absent && !layer::find(after_, path).has_content();
  }

  // A file that git never knew, and that the run deleted, is not worth a commit. It may be a secret.
  layer::Tree sent_versions() const {
    layer::Tree sent = before_;
    std::erase_if(sent, [&](const layer::Entry& entry) { return is_unknown_and_gone(entry.path); });
    return sent;
  }

  // So that the run's commits show its work alone. The user's other changes stay uncommitted.
  Edits uncommitted_when_sent() {
    Edits edits = edits_for(sent_versions());
    std::erase_if(edits, [&](const auto& edit) {
      return edit.second == in_base(edit.first) ||
             (edit.second.kind != Kind::absent && edit.second.id.empty());
    });
    return edits;
  }

  // Those of the index's files that the base lacks, and that git ignores.
  std::set<std::string> ignored_new_files() const {
    const std::string listed = git_.run({"ls-files", "-z", "--cached", "--ignored", "--exclude-standard"});
    std::set<std::string> paths;
    for (const std::string_view path : records_of(listed, '\0')) {
      if (!base_files_.contains(std::string(path))) paths.emplace(path);
    }
    return paths;
  }

  void read_tree(const std::string& commit) {
    if (commit.empty() || commit != in_index_) git_.run({"read-tree", commit.empty() ? "--empty" : commit});
    in_index_ = commit;
  }

  void update_index(const Edits& edits) {
    in_index_.clear();
    std::string lines;
    for (const auto& [path, stored] : edits) {
      if (stored.kind != Kind::absent && stored.id.empty()) layer::throw_damaged("it lacks " + quote(path));
      lines += fmt::format("{} {}\t{}{}", layer::git_mode_of(stored.kind),
                           stored.id.empty() ? no_id_ : stored.id, prefix_, path) +
               '\0';
    }
    // It succeeds though it passes over a path that it will not take.
    const CommandResult update = git_.attempt({"update-index", "-z", "--index-info"}, lines);
    if (update.status != 0 || update.err.find("Ignoring path") != std::string::npos)
      throw std::runtime_error("git cannot commit the task's files: " + printable(trim(update.err)));
  }

  // An ignored file that was sent with `--include` may be a credential, and so may one that the run renamed
  // it to. Without real history the run's git tracks it from the start, so only with that does a commit of it
  // show an intent.
  bool may_be_credential(const std::string& path) const {
    if (has_real_history_ && committed_.contains(path)) return false;
    return has_lost_unknown_file_ || layer::find(before_, path).has_content();
  }

  void leave_out_ignored(const Edits& edits) {
    const auto is_new = [&](const auto& edit) { return !base_files_.contains(edit.first); };
    if (std::ranges::none_of(edits, is_new)) return;
    Edits removals;
    for (const std::string& path : ignored_new_files()) {
      if (!edits.contains(path) || !may_be_credential(path)) continue;
      removals[path] = {};
      branch_.left_out[path] = "git ignores it";
    }
    if (!removals.empty()) update_index(removals);
  }

  std::string write_tree(const std::string& parent, const Edits& edits) {
    read_tree(parent);
    update_index(edits);
    leave_out_ignored(edits);
    return git_.line({"write-tree", "--missing-ok"});
  }

  std::string write_commit(const std::string& tree, const Git::Words& parents, const layer::Commit& words) {
    if ((words.author + words.committer).find_first_of(std::string_view("\n\0", 2)) != std::string::npos)
      layer::throw_damaged("a commit's author is not one line");
    std::string text = "tree " + tree + "\n";
    for (const std::string& parent : parents) text += parent.empty() ? "" : "parent " + parent + "\n";
    text += fmt::format("author {}\ncommitter {}\n\n{}", words.author, words.committer, words.message);
    in_index_ = git_.line({"hash-object", "-t", "commit", "-w", "--stdin"}, text);
    branch_.commits.push_back({in_index_, words.message.substr(0, words.message.find('\n'))});
    return in_index_;
  }

  std::string replay(const layer::Commit& commit, const std::map<layer::ObjectId, std::string>& made,
                     const std::string& start) {
    Git::Words parents;
    for (const layer::ObjectId& parent : commit.parents) {
      if (made.contains(parent)) {
        parents.push_back(made.at(parent));
      } else if (has_real_history_ && !git_.existing({parent.hex()}, "commit").empty()) {
        parents.push_back(parent.hex());
      } else {
        throw InvalidInput("--branch: this repository lacks the commit " + parent.hex() +
                           ", on which the task built; fetch it first");
      }
    }
    if (parents.empty()) parents.push_back(result_.first_commit.empty() ? start : "");
    return write_commit(write_tree(parents.front(), edits_for(commit.changes)), parents, commit);
  }

  // Returns `parent` if there is nothing to commit.
  std::string add_own_commit(const std::string& parent, const Edits& edits, std::string_view message) {
    if (edits.empty()) return parent;
    const std::string tree = write_tree(parent, edits);
    if (tree == (parent.empty() ? git_.line({"hash-object", "-t", "tree", "--stdin"})
                                : git_.line({"rev-parse", parent + "^{tree}"})))
      return parent;
    const std::string user =
        git_.find_line({"var", "GIT_COMMITTER_IDENT"})
            .value_or(fmt::format("Trimus <trimus@localhost> {} +0000", std::time(nullptr)));
    return write_commit(tree, {parent},
                        {.author = user,
                         .committer = user,
                         .message = fmt::format(fmt::runtime(message), request_.task) + "\n"});
  }

  const BranchRequest& request_;
  const layer::Manifest& result_;
  const layer::Tree before_;  // Both have each file that the run changed or committed.
  const layer::Tree after_;
  const Git& git_;
  const std::string prefix_;  // The workspace's place in the repository.
  const std::string no_id_;
  const bool has_real_history_;
  BlobStore blobs_;
  Branch branch_;
  Edits base_files_;
  std::set<std::string> committed_;
  bool has_lost_unknown_file_ = false;
  std::string in_index_;  // The commit whose tree the index has, if any.
};

}  // namespace

Branch make_branch(const BranchRequest& request, const layer::Manifest& result, Contents& contents,
                   const Git& git) {
  if (git.find_line({"rev-parse", "--is-inside-work-tree"}) != "true")
    throw InvalidInput(
        "--branch: the directory is in no git repository; leave the option out to merge the files");
  require_new_branch(request.name, git);
  if (result.commits.size() > kMostCommits)
    throw InvalidInput(fmt::format("--branch: the task made more than {} commits", kMostCommits));
  const TemporaryDirectory scratch(fs::absolute(fs::temp_directory_path()));
  Git writer = git.with_index_in(scratch.path());
  if (request.is_dry_run)
    writer = writer.with_objects_in(scratch.path())
                 .with_setting("lfs.storage=" + (scratch.path() / "lfs").native());
  return BranchMaker(request, result, contents, writer, scratch.path()).make();
}

}  // namespace trimus::cli::apply
