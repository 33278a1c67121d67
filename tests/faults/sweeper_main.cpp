// The other half of Sweeper. It prints a new directory, reads a line for each worker until its input closes,
// and then removes everything.
#include <unistd.h>

#include <iostream>
#include <thread>

#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/os/signals.h"
#include "tests/faults/census.h"
#include "tests/support/background_process.h"
#include "tests/support/test_image.h"
#include "worker/isolation/cgroup_removal.h"

namespace trimus::faults {
namespace {

using namespace std::chrono_literals;

constexpr int kMostRounds = 5;

struct Worker {
  std::string id;
  std::string runtime;
};

// Each of these returns how many things it found.
std::size_t end_processes_of(const fs::path& directory) {
  const auto belongs = [&](const worker::Process& process) {
    std::error_code gone;
    const fs::path log = fs::read_symlink("/proc/" + std::to_string(process.pid) + "/fd/2", gone);
    return log.native().starts_with(directory.native() + "/") || has_argument(process, directory.filename());
  };
  const std::size_t found = worker::process_trees(belongs).size();
  worker::end_processes([&] { return worker::process_trees(belongs); });
  return found;
}

std::size_t remove_remains_of(const Worker& host) {
  std::size_t found = 0;
  for (const fs::path& cgroup : cgroups_of(host.id)) {
    ++found;
    worker::remove_cgroup(cgroup);
  }
  if (host.runtime != "docker") return found;
  for (const char* kind : {"container", "volume", "image"}) {
    for (const std::string& object : test::docker_objects(kind, host.id)) {
      ++found;
      test::must_run({"docker", kind, "rm", "--force", object});
    }
  }
  return found;
}

int sweep() {
  const TemporaryDirectory directory("/var/tmp");
  write_all(STDOUT_FILENO, directory.path().native());
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  std::vector<Worker> workers;
  for (Worker next; std::cin >> next.id >> next.runtime;) workers.insert(workers.begin(), next);

  for (int round = 0; round < kMostRounds; ++round) {
    std::size_t found = end_processes_of(directory.path());
    for (const Worker& host : workers) {
      try {
        found += remove_remains_of(host);
      } catch (const std::exception& error) {
        std::cerr << "fault-sweeper: " << error.what() << '\n';
        ++found;
      }
    }
    if (found == 0) return 0;
    // Docker goes on with a request whose client has just been killed.
    std::this_thread::sleep_for(1s);
  }
  std::cerr << "fault-sweeper: something is left of " << directory.path() << '\n';
  return 1;
}

}  // namespace
}  // namespace trimus::faults

int main() {
  trimus::prepare_process();
  try {
    return trimus::faults::sweep();
  } catch (const std::exception& error) {
    std::cerr << "fault-sweeper: " << error.what() << '\n';
    return 1;
  }
}
