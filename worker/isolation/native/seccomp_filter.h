#pragma once

#include <string>

namespace trimus::worker {

// The sandbox's system call filter, as a BPF program for this machine. Throws std::system_error.
std::string compile_seccomp_filter();

}  // namespace trimus::worker
