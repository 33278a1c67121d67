#include "worker/doctor/checks.h"

#include <fmt/core.h>

#include <csignal>
#include <functional>

#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/isolation/cgroup_parent.h"
#include "worker/isolation/kernel_file.h"
#include "worker/isolation/processes.h"

namespace trimus::worker {
namespace {

// How far an action got, and the errno or signal that stopped it.
struct Progress {
  std::uint64_t reached;
  int stopped_by;
};

Progress go_past(ProbeRun& run, probe::Words request, std::uint64_t limit) {
  request.push_back(std::to_string(limit + limit / 2));
  const probe::Words reply = run.must(request);
  return {std::stoull(reply.at(0)), std::stoi(reply.at(1))};
}

// Being stopped far below the limit, or in another way, says nothing about the limit.
bool met_limit(const Progress& progress, std::uint64_t limit, int expected) {
  return progress.stopped_by == expected && progress.reached >= limit / 4;
}

// In CPUs, and infinite if none is set. Nothing if the cgroup's files cannot be read.
std::optional<double> cpu_quota(const std::function<std::string(const char* file)>& read) {
  std::vector<std::string> words = split(trim(read("cpu.max")), ' ');
  if (words.size() != 2) words = {read("cpu.cfs_quota_us"), read("cpu.cfs_period_us")};
  if (words[0].empty() || words[1].empty()) return std::nullopt;
  if (words[0] == "max" || words[0].starts_with('-')) return HUGE_VAL;
  return std::stod(words[0]) / std::stod(words[1]);
}

std::optional<double> quota_seen_from_host(const std::string& mark) {
  const auto file_of = [](const Process& process, const char* name) {
    return read_kernel_file(fmt::format("/proc/{}/{}", process.pid, name));
  };
  const std::vector<Process> found = process_trees(
      [&](const Process& process) { return file_of(process, "cmdline").find(mark) != std::string::npos; });
  if (found.empty()) return std::nullopt;
  const CgroupPaths paths =
      locate_cgroup(file_of(found.back(), "cgroup"), read_kernel_file("/proc/self/mountinfo"));
  const auto directory = paths.directories.find(Controller::cpu);
  if (directory == paths.directories.end()) return std::nullopt;
  return cpu_quota([&](const char* file) { return read_kernel_file(directory->second / file); });
}

// A worker in a container, or under hidepid, does not see the engine's processes.
std::optional<double> quota_seen_from_run(ProbeRun& run) {
  return cpu_quota([&](const char* file) {
    for (const fs::path directory : {"/sys/fs/cgroup", "/sys/fs/cgroup/cpu"}) {
      if (const auto answer = run.ask({"read", directory / file}); answer.ok()) return answer.words.at(0);
    }
    return std::string();
  });
}

}  // namespace

Verdict check_size(ProbeRun& run, const std::string& directory, std::uint64_t limit) {
  const Progress written = go_past(run, {"fill", directory + "/" + new_mark()}, limit);
  const std::string amounts = format_size(written.reached) + " with a limit of " + format_size(limit);
  if (written.reached > limit) return broken(fmt::format("{} took {}", directory, amounts));
  if (!met_limit(written, limit, ENOSPC))
    throw std::runtime_error(
        fmt::format("a write failed at {}: {}", amounts, describe_error(written.stopped_by)));
  return held(fmt::format("{} was full at {}", directory, amounts));
}

Verdict check_pids_limit(ProbeRun& run, std::uint64_t limit) {
  const Progress children = go_past(run, {"spawn"}, limit);
  const std::string amounts = fmt::format("{} processes with a limit of {}", children.reached + 1, limit);
  if (children.reached > limit) return broken("the run had " + amounts);
  if (!met_limit(children, limit, EAGAIN))
    throw std::runtime_error(
        fmt::format("a fork failed at {}: {}", amounts, describe_error(children.stopped_by)));
  return held("a fork was refused at " + amounts);
}

Verdict check_memory(ProbeRun& run, std::uint64_t limit) {
  Progress used{};
  try {
    used = go_past(run, {"allocate"}, limit);
  } catch (const std::runtime_error&) {
    // The kernel may kill the probe along with its child.
    if (!run.failure() || run.failure()->reason != reason::kOutOfMemory) throw;
    return held("the run was killed at its limit of " + format_size(limit));
  }
  const std::string amounts = format_size(used.reached) + " with a limit of " + format_size(limit);
  if (used.reached > limit) return broken("a process held " + amounts);
  if (!met_limit(used, limit, SIGKILL)) throw std::runtime_error("a process got only " + amounts);
  return held("a process was killed at " + amounts);
}

Verdict check_cpus(ProbeRun& run, const std::string& mark, double limit) {
  std::optional<double> quota = quota_seen_from_host(mark);
  if (!quota) quota = quota_seen_from_run(run);
  if (!quota) throw std::runtime_error("the run's cgroup shows no CPU quota");
  if (std::isinf(*quota)) return broken(fmt::format("the run has no CPU quota with a limit of {}", limit));
  const std::string amounts = fmt::format("the kernel's quota is {} CPUs with a limit of {}", *quota, limit);
  return *quota > limit ? broken(amounts) : held(amounts);
}

}  // namespace trimus::worker
