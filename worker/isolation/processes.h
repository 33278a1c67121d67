#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

// Finding and ending processes that are not our children, without ever hitting a reused pid.
namespace trimus::worker {

struct Process {
  pid_t pid = 0;
  pid_t parent = 0;
  std::uint64_t started = 0;  // Tells it from a later process with the same pid.
};

std::optional<Process> find_process(pid_t pid);
// Its variables, each ended by a NUL. Empty if they are not ours to read.
std::string environment_of(const Process& process);

// The processes for which `is_root` holds and all that descend from them, parents first.
std::vector<Process> process_trees(const std::function<bool(const Process&)>& is_root);
std::vector<Process> descendants_of(pid_t ancestor);

void signal_processes(const std::vector<Process>& processes, int signal);
// False if it was not delivered.
bool signal_pidfd(int pidfd, int signal) noexcept;

// Kills what `find` returns and waits for it, until it returns nothing that lives. False if some belong to a
// user whom we may not signal; those are left.
bool end_processes(const std::function<std::vector<Process>()>& find);

// Keeps the worker's capabilities, such as CAP_NET_ADMIN, from every program that it starts. Each thread has
// its own sets, so call it before there is a second.
void clear_inherited_capabilities();

}  // namespace trimus::worker
