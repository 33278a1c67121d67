#pragma once

#include <sys/types.h>

#include <functional>

namespace trimus::worker {

// Whether a process of the host belongs to one run. All that descend from such a process do too.
using ProcessTest = std::function<bool(pid_t process, pid_t parent)>;

}  // namespace trimus::worker
