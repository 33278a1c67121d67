#pragma once

#include <map>
#include <string>
#include <vector>

#include "coordinator/client/apply/contents.h"
#include "coordinator/client/apply/git.h"

namespace trimus::cli::apply {

struct BranchRequest {
  std::string name;
  std::string task;       // A short id, for the messages of the commits that the run did not make.
  bool is_clone = false;  // The run had the repository's own bytes, and nothing uncommitted.
  bool is_dry_run = false;
};

struct Branch {
  struct Commit {
    std::string id;
    std::string subject;
  };
  std::string base;             // The commit on which the files stood. Empty in a repository that has none.
  std::vector<Commit> commits;  // Parents first. With none, no branch was made.
  std::map<std::string, std::string> left_out;  // Changed files, each with the reason.
};

// Makes the run's commits in the repository that holds `git`'s directory, and a new branch that ends in them.
// The working tree, the index and every other ref stay as they are.
Branch make_branch(const BranchRequest& request, const layer::Manifest& result, Contents& contents,
                   const Git& git);

}  // namespace trimus::cli::apply
