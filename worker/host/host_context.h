#pragma once

#include <filesystem>

#include "shared/model/ids.h"
#include "shared/os/environment.h"

namespace trimus::worker {

// The worker process on whose behalf runs are confined.
struct HostContext {
  WorkerId worker;
  std::filesystem::path home;  // TRIMUS_HOME. Holds the worker's key.
  Environment environment;     // The worker's own.
};

}  // namespace trimus::worker
