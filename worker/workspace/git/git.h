#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "shared/model/workspace_spec.h"
#include "worker/workspace/cache/source.h"
#include "worker/workspace/git/context.h"
#include "worker/workspace/results/changes.h"

// All work of git's on a server's or a run's data. It runs under the context's limits, and ends when the
// checkpoint throws.
namespace trimus::worker {

// The files of the task's commit and its submodules, from the company's mirrors. The first History is the
// top's, and its `head` is the commit. The layers need no packs, since the Histories have every object. It
// writes its own notices. Throws Oversize, and otherwise RunRefused with a whole message.
Source fetch_repository(const GitContext& context, const GitSource& git, const Environment& secrets);

// Adds the History that these layers hold, oldest first. Throws as fetch_repository() does.
void add_history(const GitContext& context, Source& source, const std::vector<StoredLayer>& history);

// The `.git` that a run left. None of its processes remain.
struct RunRepository {
  // The sandbox if `is_confined`. Otherwise the local isolation, since no sandbox has the account or the
  // paths of a local run.
  Isolation& isolation;
  std::filesystem::path files;
  std::vector<Mount> objects;  // Where its alternates point, and its submodules'. Empty for a local run.
  bool is_confined = true;
  layer::Hash hash = layer::Hash::sha1;
  layer::ObjectId first_commit;                       // Empty if it began with none.
  std::map<std::string, layer::ObjectId> submodules;  // The `directory` and `head` of each further History.
};

struct GitFindings {
  std::set<std::string> tracked;    // In the index, and not in the first commit. The paths are unchecked.
  std::set<std::string> untracked;  // The other way round.
  RunCommits commits;
  bool lacks_commits = false;  // HEAD may have commits that `commits` does not. The log has been told.
};

// Call it if the run changed anything in a `.git`. `log` is told of commits that do not come back. It takes
// at most half of the time that is left, and throws only what the checkpoint throws.
GitFindings inspect_repository(const GitContext& context, const RunRepository& repository, RunLog& log);

// Pushes exactly `commits` to the branch `git.push`, and returns the last. With no commits it pushes nothing,
// and returns an empty id. It writes its own notices. Throws std::runtime_error with a whole message.
layer::ObjectId push_commits(const GitContext& context, const RunRepository& repository, const Source& source,
                             const GitSource& git, const Environment& secrets, const RunCommits& commits);

}  // namespace trimus::worker
