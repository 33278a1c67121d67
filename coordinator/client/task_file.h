#pragma once

#include <string>

#include "shared/json/json.h"

namespace trimus::cli {

// A task's or an agent's file, or standard input for `-`. An InvalidInput starts with its name.
Json read_task_file(const std::string& name);

}  // namespace trimus::cli
