#pragma once

#include <string>

#include "shared/http/client.h"
#include "tests/faults/history.h"

namespace trimus::faults {

// Downloads and opens the files of a run, as the API shows it, of the task at `task_path`. The patch is read
// by having git apply it to the files that were sent. A file that cannot be read gives a listing that says
// why.
StoredResults read_results(http::Client& api, const std::string& task_path, const Json& run,
                           const WorkspacePlan& plan);

}  // namespace trimus::faults
