#pragma once

#include <set>
#include <string>

#include "worker/workspace/cache/checkout.h"
#include "worker/workspace/results/content_source.h"

namespace trimus::worker {

// What a run was given, and what it left in `files`.
struct SurveyedRun {
  const layer::Tree& start;
  const Survey& survey;
  const Checkout& checkout;
  const Directory& files;
  layer::Hash hash = layer::Hash::sha1;
  const Checkpoint& checkpoint;
};

// The ignored files that are much like a file of the start that is gone. The survey follows a file by its
// inode, which is lost when an editor saves it, and is unknown for an earlier turn's work.
std::set<std::string> find_ignored_renames(const SurveyedRun& run, ContentSource& given);

}  // namespace trimus::worker
