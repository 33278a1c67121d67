#pragma once

#include "coordinator/client/api.h"
#include "coordinator/client/subcommand.h"

namespace trimus::cli {

// patch and artifacts.
void add_file_commands(const Subcommand& root);

// Makes the directory that `--out` names, if it names one, so that a mistake shows before the task has run.
void prepare_output(const std::optional<std::string>& out);

// For an ended task: fetches its patch and artifacts into `out`, or, with none, says how to.
void bring_files_home(Api& api, const std::string& id, const std::optional<std::string>& out,
                      std::string_view apply_command = "git apply");

}  // namespace trimus::cli
