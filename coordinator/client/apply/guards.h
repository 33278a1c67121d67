#pragma once

#include <set>

#include "coordinator/client/apply/git.h"
#include "coordinator/client/apply/plan.h"
#include "coordinator/client/apply/timeline.h"

// What is refused before anything is written. Refusals are InvalidInput.
namespace trimus::cli::apply {

// `most_bytes` bounds all that applying it could write or read.
void check_result(const layer::Layer& result, std::uint64_t most_bytes);

// A layer has no path with `.git` in it. This covers a repository that the directory is part of, or that its
// `.git` points to.
void require_outside_repository_data(const Timeline& timeline, const fs::path& directory);

// Git takes any directory with `HEAD`, `objects` and `refs` for a repository, and obeys its `config` as soon
// as a command or a shell's prompt runs there. Gives those of the plan's steps that would complete one.
std::set<std::string> steps_making_repositories(const Plan& plan, LocalFiles& local, Contents& contents);

// For a directory that is not on record as the one that was sent. `head` is the commit that the files stood
// on, if any.
void require_same_project(const Evidence& evidence, const layer::ObjectId& head, bool is_clone,
                          const fs::path& directory, const Git& git);

}  // namespace trimus::cli::apply
