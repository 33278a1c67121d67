#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>

#include "coordinator/monitoring/metrics.h"
#include "coordinator/store/store_meters.h"
#include "shared/base/version.h"

namespace trimus::coordinator {
namespace {

using Metric = Exposition::Metric;

constexpr Metric kBuild{"trimus_build_info", "Always 1. Its label is the coordinator's version."};
constexpr Metric kStoreTime{"trimus_store_duration_seconds",
                            "How long the store took. A read or write includes its wait."};
constexpr Metric kStoreFailures{"trimus_store_failures_total",
                                "Reads and commits that the store could not carry out."};
// By the names that Prometheus's own clients use, so that common dashboards work.
constexpr Metric kStartTime{"process_start_time_seconds", "When the process started, in Unix time."};
constexpr Metric kCpuTime{"process_cpu_seconds_total", "User and system CPU time."};
constexpr Metric kMemory{"process_resident_memory_bytes", "Resident memory."};
constexpr Metric kOpenFds{"process_open_fds", "Open descriptors. Each connection takes one."};
constexpr Metric kMaxFds{"process_max_fds", "The limit on open descriptors."};

const std::chrono::system_clock::time_point kStartedAt = std::chrono::system_clock::now();

// What /proc does not tell is left out.
void expose_process(Exposition& page) {
  page.gauge(kStartTime, {}, in_seconds(kStartedAt.time_since_epoch()));
  page.counter(kCpuTime, {}, static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  page.gauge(kMaxFds, {}, static_cast<double>(::sysconf(_SC_OPEN_MAX)));

  double mapped_pages = 0;
  double resident_pages = 0;
  if (std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages)
    page.gauge(kMemory, {}, resident_pages * static_cast<double>(::sysconf(_SC_PAGESIZE)));

  std::error_code error;
  const std::filesystem::directory_iterator descriptors("/proc/self/fd", error);
  if (!error) page.gauge(kOpenFds, {}, static_cast<double>(std::distance(descriptors, {})));
}

}  // namespace

void expose_instance(Exposition& page, const Services& services) {
  page.gauge(kBuild, {{"version", version()}}, 1);
  const StoreMeters& meters = services.store.meters();
  page.histogram(kStoreTime, {{"operation", "read"}}, meters.reads.read());
  page.histogram(kStoreTime, {{"operation", "write"}}, meters.writes.read());
  page.histogram(kStoreTime, {{"operation", "commit"}}, meters.commits.read());
  page.counter(kStoreFailures, {}, static_cast<double>(services.store.failures()));
  expose_process(page);
}

}  // namespace trimus::coordinator
