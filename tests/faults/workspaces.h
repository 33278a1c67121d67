#pragma once

#include <map>
#include <string>
#include <vector>

#include "tests/faults/listing.h"
#include "tests/faults/plan.h"

// The files that a task is sent, and what the task program makes of them. All of it follows from the plan and
// the run's id.
namespace trimus::faults {

inline constexpr const char* kArtifactPattern = "out/*.bin";
// A project's one large file, if it has any. No run edits it.
inline constexpr const char* kBulkPath = "bulk.bin";

// The content of each, by path. None is executable.
using Files = std::map<std::string, std::string>;

Files files_sent(const WorkspacePlan& plan);
// With their directories.
Listing listing_of(const Files& files);
// The bytes of the project's first layer, and of the difference unless the variation is 0.
std::vector<std::string> layers_of(const WorkspacePlan& plan);

// A patch and the changes list what differs from the files that were sent.
struct Results {
  Listing patch;
  Listing changes;
  Listing artifacts;
};

// Of a run that has made all its edits.
Results results_expected(const WorkspacePlan& plan, const std::string& run);

// No less than these tasks' layers and results can take on a coordinator's disk.
std::uint64_t room_for_workspaces(const std::vector<TaskPlan>& tasks);

}  // namespace trimus::faults
