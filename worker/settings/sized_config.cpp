#include "worker/settings/sized_config.h"

#include <fmt/core.h>

#include <algorithm>

#include "shared/text/encoding.h"
#include "shared/text/units.h"

namespace trimus::worker {
namespace {

constexpr std::uint64_t kLeastSizedPids = 1024;
constexpr std::uint64_t kMostSizedPids = 16384;
// A test runner starts a process for each CPU, and in each of them OpenBLAS starts two threads for each CPU.
constexpr std::uint64_t kPidsPerCpu = 256;
constexpr std::uint64_t kLeastScratch = 512 * kMiB;  // Holds a virtual environment with scipy.
constexpr std::uint64_t kMostScratch = 4 * kGiB;
constexpr std::string_view kChecksumLabel = "# Checksum of the lines above as they were first written: ";

std::string with_checksum(std::string_view body) {
  return fmt::format("{}{}{}\n", body, kChecksumLabel, sha256_hex(body).substr(0, 8));
}

}  // namespace

SizedLimits limits_sized_to(const Machine& machine, int slots) {
  // One run must not use up the kernel's process ids.
  const std::uint64_t most_pids = std::min(kMostSizedPids, machine.max_processes / 2);
  const std::uint64_t pids =
      std::max(kLeastSizedPids, kPidsPerCpu * static_cast<std::uint64_t>(machine.cpus));
  // /tmp and /dev/shm live in memory. All slots together get a quarter of it for each, unless that is too
  // little to work in.
  const std::uint64_t quarter = machine.memory / 4;
  const std::uint64_t share = quarter / static_cast<std::uint64_t>(slots);
  const std::uint64_t scratch =
      std::min(quarter, std::clamp(share, kLeastScratch, kMostScratch)) / kMiB * kMiB;
  return {.defaults = {.pids_limit = std::min(pids, most_pids), .tmp_size = scratch, .shm_size = scratch},
          .pids_ceiling = most_pids};
}

std::string sized_config(const Machine& machine) {
  const SizedLimits limits = limits_sized_to(machine, machine.cpus);
  // With no table's heading, so that a key which is added at the end means what it says.
  return with_checksum(
      fmt::format("# The settings of trimus-worker, sized to this machine ({} CPUs, {} MiB of memory).\n"
                  "# Edit them as you like, and then restart the worker.\n"
                  "defaults.pids_limit = {}\n"
                  "defaults.tmp_size = \"{}m\"\n"
                  "defaults.shm_size = \"{}m\"\n"
                  "ceilings.pids_limit = {}\n",
                  machine.cpus, machine.memory / kMiB, limits.defaults.pids_limit.value_or(0),
                  limits.defaults.tmp_size.value_or(0) / kMiB, limits.defaults.shm_size.value_or(0) / kMiB,
                  limits.pids_ceiling));
}

bool is_unedited_sized_config(std::string_view text) {
  return text == with_checksum(text.substr(0, text.find(kChecksumLabel)));
}

}  // namespace trimus::worker
