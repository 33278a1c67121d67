#include <fmt/core.h>

#include <algorithm>

#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "shared/tree/tree_reader.h"
#include "worker/workspace/git/detached_heads.h"
#include "worker/workspace/git/git.h"
#include "worker/workspace/git/objects.h"
#include "worker/workspace/git/run_commits.h"
#include "worker/workspace/git/scratch_repository.h"

namespace trimus::worker {
namespace {

constexpr std::size_t kMostCommits = 1000;
constexpr std::size_t kMostStraysNamed = 20;
constexpr std::size_t kMostTrackedText = 128 * kMiB;
constexpr Clock::duration kLongestInspection = std::chrono::minutes(2);

// It prints three lists, each with an empty item at its end: A or D and a path, for each that is new in the
// index or gone from it; the commits from $FIRST to HEAD; and for each commit that neither those nor a remote
// has, the ref that leads to it. Its input is further commits to look from, each of which stands for itself
// in that last list.
constexpr const char* kSurveyScript = R"(
git diff-index --cached --name-status --no-renames --diff-filter=AD -z "${FIRST:-$EMPTY_TREE}" --
printf '\0'
head=$(git rev-parse --quiet --verify HEAD) || head=
kept=$head
stray=
if [ -n "$head" ] && [ "$head" != "$FIRST" ]; then
  if [ -z "$FIRST" ] || git merge-base --is-ancestor "$FIRST" "$head"; then
    git rev-list --topo-order --reverse --max-count="$MOST" "$head" --not $FIRST --
  else
    kept=
    stray=HEAD
  fi
fi
echo
git log --source --format=%S --max-count="$MOST" $stray --glob='refs/heads/*' --glob='refs/stas[h]' \
  --glob='refs/tags/*' --ignore-missing --stdin --not $FIRST $kept --remotes --
echo
)";

// What one repository holds that its first commit does not.
struct Survey {
  std::vector<layer::ObjectId> commits;
  std::set<std::string>
      strays;  // Refs with commits that are not among those. HEAD is one if it was rewritten.
};

class Inspection {
 public:
  Inspection(const GitContext& context, const RunRepository& repository, RunLog& log)
      : context_(context), repository_(repository), log_(log) {
    // A hostile repository can hold git for ever, which must leave time for the patch.
    const Deadline now = Clock::now();
    context_.deadline = now + std::min(kLongestInspection, (context.deadline - now) / 2);
    findings_.commits.first_commit = repository.first_commit;
  }

  GitFindings run() {
    if (!attempt("the run's commits are left out", [this] { inspect_top(); })) findings_.lacks_commits = true;
    for (const auto& submodule : repository_.submodules) {
      const std::string name =
          "the submodule " + shown(submodule.first.substr(0, submodule.first.size() - 1));
      attempt("any commits in " + name + " are left out", [&] {
        if (has_own_objects(submodule.first)) inspect_submodule(submodule.first, submodule.second, name);
      });
    }
    return std::move(findings_);
  }

 private:
  void inspect_top() {
    const ScratchRepository repository(context_, repository_, "");
    const Survey found = survey(repository, "", repository_.first_commit);
    name_strays(found.strays);
    if (found.commits.size() > kMostCommits)
      throw Oversize(fmt::format("there are more than {}", kMostCommits));
    if (found.commits.empty()) return;
    findings_.commits = read_commits(context_, repository.place(), repository_.first_commit, found.commits);
  }

  void inspect_submodule(const std::string& directory, const layer::ObjectId& head, const std::string& name) {
    const Survey found = survey(ScratchRepository(context_, repository_, directory), directory, head);
    if (found.commits.empty() && found.strays.empty()) return;
    omit(Omission::kUnsupported,
         "the run's commits in " + name + " are left out; only its files come back, as the run left them");
  }

  // Without any, it has neither a new file nor a new commit, and no git need be started.
  bool has_own_objects(const std::string& directory) const {
    const Directory files(repository_.files);
    TreeReader tree(files);
    const Directory* objects = tree.try_to_open(directory + ".git/objects/");
    if (objects == nullptr) return false;
    bool has_any = false;
    const auto note = [&](const Directory::Entry& entry) {
      check_progress(context_);
      has_any = has_any || (entry.name != "info" && entry.name != "pack");
    };
    objects->for_each(note);
    if (const auto packs = objects->enter("pack")) packs->for_each(note);
    return has_any;
  }

  Survey survey(const ScratchRepository& repository, const std::string& directory,
                const layer::ObjectId& first) {
    GitProcess git(context_,
                   repository.place().with({{"FIRST", first.hex()},
                                            {"EMPTY_TREE", layer::id_of(repository_.hash, "", "tree").hex()},
                                            {"MOST", std::to_string(kMostCommits + 1)}}),
                   kSurveyScript, detached_heads(context_, repository_, directory));
    for (std::string status; !(status = git.expect('\0')).empty();) {
      const std::string path = git.expect('\0');
      std::set<std::string>& paths = status == "A" ? findings_.tracked : findings_.untracked;
      tracked_text_ += path.size();
      if (paths.size() == kMostGitEntries || tracked_text_ > kMostTrackedText)
        throw Oversize("git tracks more files than a workspace can hold");
      paths.insert(directory + path);
    }
    Survey found;
    for (std::string line; !(line = git.expect('\n')).empty();) {
      if (found.commits.size() <= kMostCommits) found.commits.push_back(layer::ObjectId::from_hex(line));
    }
    for (std::string line; !(line = git.expect('\n')).empty();) {
      if (found.strays.size() <= kMostCommits) found.strays.insert(line);
    }
    git.finish();
    return found;
  }

  void name_strays(const std::set<std::string>& refs) {
    constexpr std::string_view kBranchPrefix = "refs/heads/";
    constexpr std::string_view kTagPrefix = "refs/tags/";
    std::size_t named = 0;
    for (const std::string& ref : refs) {
      if (++named > kMostStraysNamed) {
        omit(Omission::kUnsupported, fmt::format("the work on {} more branches, tags or commits is left out",
                                                 refs.size() - named + 1));
        return;
      }
      if (ref == "HEAD") {
        findings_.lacks_commits = true;
        omit(Omission::kUnsupported,
             "the run's commits are left out, because HEAD no longer descends from the commit that the run "
             "was "
             "given; its files still come back");
      } else if (ref == "refs/stash") {
        omit(Omission::kUnsupported, "the work in the run's git stash is left out");
      } else if (ref.starts_with(kBranchPrefix)) {
        name_stray("on the branch " + shown(ref.substr(kBranchPrefix.size())));
      } else if (ref.starts_with(kTagPrefix)) {
        name_stray("under the tag " + shown(ref.substr(kTagPrefix.size())));
      } else {
        name_stray("on a detached HEAD at " + shown(ref));
      }
    }
  }

  void name_stray(const std::string& place) {
    omit(Omission::kUnsupported,
         fmt::format("the work {} is left out, because the run did not end on it or merge it", place));
  }

  bool attempt(const std::string& lead, const std::function<void()>& step) {
    try {
      step();
      return true;
    } catch (const Oversize& error) {
      context_.checkpoint();
      omit(Omission::kSizeLimit, lead + ": " + error.what());
    } catch (const std::system_error& error) {
      context_.checkpoint();
      // The rest of the error may name a path of the host.
      omit(error.code() == std::errc::no_space_on_device ? Omission::kDiskFull : Omission::kError,
           lead + ": its .git cannot be read: " + error.code().message());
    } catch (const std::exception& error) {
      context_.checkpoint();
      omit(Omission::kError, lead + ": " + error.what());
    }
    return false;
  }

  // Redacted before quote() can cut a secret in it short.
  std::string shown(const std::string& name) const {
    return quote(log_.redactor().without_names().redact(name));
  }

  void omit(const char* reason, const std::string& message) {
    log_.notice(message);
    log_.omit({Omission::Part::commits, reason, log_.redactor().without_names().redact(message)});
  }

  GitContext context_;
  const RunRepository& repository_;
  RunLog& log_;
  GitFindings findings_;
  std::size_t tracked_text_ = 0;
};

}  // namespace

GitFindings inspect_repository(const GitContext& context, const RunRepository& repository, RunLog& log) {
  return Inspection(context, repository, log).run();
}

}  // namespace trimus::worker
