#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "shared/model/ids.h"
#include "shared/model/task_spec.h"
#include "shared/os/environment.h"
#include "worker/isolation/isolation.h"

namespace trimus::worker {

// Whose run it is, and of which task.
struct RunOrigin {
  CompanyId company;
  TaskId task;
  RunId run;
};

// What a program makes of a task, whichever isolation then runs it.
struct Invocation {
  std::vector<std::string> setup;
  std::vector<std::string> command;
  Environment environment;
  std::string input;  // For the command's stdin.
  std::vector<Mount> mounts;
  std::vector<Mount> volumes;  // A local run finds each at its source, which is then its target too.
  GpuAccess gpus;
  std::filesystem::path directory;
  std::optional<std::uint16_t> broker_port;
};

// The task as it is written, with the variables that every run gets. Takes the prompt out of `spec`.
Invocation invocation_of(TaskSpec& spec, const RunOrigin& origin);

}  // namespace trimus::worker
