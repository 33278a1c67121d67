#pragma once

#include <vector>

#include "coordinator/client/apply/timeline.h"

namespace trimus::cli::apply {

struct Rename {
  const Change* from;
  const Change* to;
};

// The files that the task moved, and that are still in their old places here. The user's edits and
// permissions must move with them.
std::vector<Rename> find_renames(const std::vector<Change>& changes, LocalFiles& local, Contents& contents);

}  // namespace trimus::cli::apply
