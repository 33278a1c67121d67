#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/client/apply/git.h"
#include "coordinator/client/apply/timeline.h"

// The three-way merge of a result with the user's files. It decides, and writes nothing.
namespace trimus::cli::apply {

// What is to stand at a path, in place of something else.
struct Step {
  Version version;
  std::string successor_of;  // The local file whose permissions it takes, if any.
  bool holds_local_edits = false;
};

enum class Action { added, modified, deleted, renamed, merged, kept, conflict };
std::string_view to_string(Action action);

// What the user is told of a path.
struct Note {
  Action action = Action::modified;
  std::string why;     // For what is kept, or a conflict.
  std::string from;    // Its path before the task renamed it.
  std::string beside;  // Where the task's side of a conflict is, if not in the file itself.
};

struct Plan {
  // Each step's parents are directories once the steps before it are done. All that is in a directory goes if
  // the directory does.
  std::map<std::string, Step> steps;
  std::map<std::string, Note> notes;
};

// `task` is a short id, for conflict markers and the names of files that are set beside the user's. What
// would make a directory a git repository is set beside its path too.
Plan plan_merge(const std::vector<Change>& changes, const std::string& task, LocalFiles& local,
                Contents& contents, const Git& git);

}  // namespace trimus::cli::apply
