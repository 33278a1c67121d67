#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "worker/isolation/processes.h"

// Counts what a fleet holds on the machine, by looking at the machine.
namespace trimus::faults {

// How many there are of each thing, such as "descriptor of worker-1: pipe". Random parts of a name become
// `*`.
using Census = std::map<std::string, std::size_t>;

struct Territory {
  std::string marker;                             // In the arguments of each task.
  std::set<pid_t> bystanders;                     // Children of this process that do not count.
  std::map<std::string, std::string> worker_ids;  // These three are by the name of the host.
  std::map<std::string, pid_t> daemons;           // Whose descriptors count.
  std::map<std::string, std::filesystem::path> directories;
  bool has_containers = false;
};

// Its processes are this one's descendants, and those with the marker. Be a subreaper, or orphans are missed.
Census take_census(const Territory& territory);

// A line for each thing of which there are more than allowed.
std::vector<std::string> excess(const Census& found, const Census& allowed);

bool has_argument(const worker::Process& process, const std::string& argument);
std::vector<std::filesystem::path> cgroups_of(const std::string& worker_id);

}  // namespace trimus::faults
