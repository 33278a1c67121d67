#pragma once

#include "coordinator/client/api.h"
#include "coordinator/client/arguments.h"

namespace trimus::cli {

// Makes the directory that `--out` names, if it names one, so that a mistake shows before the task has run.
std::optional<std::string> prepare_output(const Arguments& arguments);

// For an ended task: fetches its patch and artifacts into `out`, or, with none, says how to.
void bring_files_home(Api& api, const std::string& id, const std::optional<std::string>& out,
                      std::string_view apply_command = "git apply");

}  // namespace trimus::cli
