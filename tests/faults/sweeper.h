#pragma once

#include <filesystem>
#include <string>

#include "shared/os/child_process.h"
#include "shared/os/io.h"

namespace trimus::faults {

// One of the programs that this directory builds.
std::filesystem::path harness_program(const std::string& name);

// Removes all that a fleet leaves on the machine, however this process ends: the work is done by another, in
// a session of its own, when a pipe from this one closes. Namespaces, with their mounts and firewall tables,
// go with their last process. Declare it before what it looks after.
class Sweeper {
 public:
  Sweeper();
  ~Sweeper();

  // It is removed, and so is every process whose stderr is a file in it, with its descendants.
  const std::filesystem::path& directory() const { return directory_; }
  // Processes that have this among their arguments are ended.
  std::string marker() const { return directory_.filename(); }
  // Call it before there are any cgroups or Docker objects with that worker's id. The last is swept first.
  void watch_worker(const std::string& id, bool uses_docker) const;

  pid_t pid() const { return process_.pid(); }

 private:
  Sweeper(Pipe orders, Pipe answer);

  UniqueFd orders_;
  ChildProcess process_;
  std::filesystem::path directory_;
};

}  // namespace trimus::faults
