// What /metrics says. docs/reference/topics/monitoring.md describes each metric. Labels hold companies and
// fixed words alone.
#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>

#include "coordinator/monitoring/exposition.h"
#include "coordinator/monitoring/routes.h"
#include "coordinator/store/quotas.h"
#include "coordinator/store/store_meters.h"
#include "coordinator/tasks/task_meters.h"
#include "shared/base/version.h"

namespace trimus::coordinator {
namespace {

using Metric = Exposition::Metric;

constexpr Metric kQueued{"trimus_tasks_queued", "Tasks that wait for a worker."};
constexpr Metric kRunning{"trimus_tasks_running", "Tasks that are running."};
constexpr Metric kLongestWait{"trimus_queue_longest_wait_seconds",
                              "The longest that a task now queued has waited."};
constexpr Metric kWait{"trimus_queue_wait_seconds",
                       "How long each run's task had waited when the run started."};
constexpr Metric kSubmitted{"trimus_tasks_submitted_total", "Tasks accepted."};
constexpr Metric kTasksEnded{"trimus_tasks_ended_total",
                             "Tasks that reached a final state, with or without a run."};
constexpr Metric kRunsEnded{"trimus_runs_ended_total", "Attempts that ended."};
constexpr Metric kRunFailures{"trimus_run_failures_total",
                              "Attempts that did not succeed, by failure.reason."};
constexpr Metric kRunTime{"trimus_run_duration_seconds", "How long each attempt took."};
constexpr Metric kDenials{"trimus_egress_denials_total",
                          "Lookups and connections that were refused to runs."};
constexpr Metric kStored{"trimus_storage_used_bytes", "What the company stores on the coordinator."};
constexpr Metric kQuota{"trimus_storage_quota_bytes", "Its storage quota, if it has one."};
constexpr Metric kWorkers{"trimus_workers", "Enrolled workers that serve the company."};
constexpr Metric kSlots{"trimus_worker_slots", "Slots, busy or free, of the workers that are taking tasks."};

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

// A company's workers. One that serves several companies is in the fleet of each.
struct Fleet {
  std::map<std::string_view, std::uint64_t> by_state{
      {"online", 0}, {"paused", 0}, {"draining", 0}, {"offline", 0}, {"revoked", 0}};
  std::int64_t slots = 0;
};

std::string_view state_of(const Worker& worker, bool is_online) {
  if (worker.revoked_at) return "revoked";
  if (!is_online || !worker.profile) return "offline";
  if (worker.draining || worker.profile->draining) return "draining";
  return worker.profile->paused ? "paused" : "online";
}

std::map<CompanyId, Fleet> survey_fleets(const Services& services) {
  const Deadline now = Clock::now();
  std::map<CompanyId, Fleet> fleets;
  for (const Worker& worker : services.store.read(list_workers)) {
    if (services.scheduler.kind_of(worker.identity.id) != HostKind::worker) continue;
    const std::string_view state =
        state_of(worker, services.scheduler.presence(worker.identity.id, now).online);
    for (const CompanyId& company : worker.identity.companies) {
      Fleet& fleet = fleets[company];
      ++fleet.by_state.at(state);
      if (state == "online" && worker.profile) fleet.slots += worker.profile->slots;
    }
  }
  return fleets;
}

void expose_fleet(Exposition& page, const CompanyId& company, const Fleet& fleet) {
  for (const auto& [state, count] : fleet.by_state)
    page.gauge(kWorkers, {{"company", company.str()}, {"state", state}}, static_cast<double>(count));
  page.gauge(kSlots, {{"company", company.str()}}, static_cast<double>(fleet.slots));
}

void expose_queue(Exposition& page, const Services& services, const CompanyId& company) {
  const auto [running, earliest] = services.store.read([&](Snapshot& db) {
    return std::pair(count_running_tasks(db, company), find_earliest_queued_at(db, company));
  });
  const Timestamp now = wall_now();
  const Exposition::Labels labels{{"company", company.str()}};
  page.gauge(kQueued, labels, static_cast<double>(services.scheduler.queued_count(company)));
  page.gauge(kRunning, labels, static_cast<double>(running));
  page.gauge(kLongestWait, labels, in_seconds(now - std::min(earliest.value_or(now), now)));
}

void expose_storage(Exposition& page, const Services& services, const CompanyId& company) {
  const CompanyStorage storage =
      services.store.read([&](Snapshot& db) { return company_storage(db, company); });
  const Exposition::Labels labels{{"company", company.str()}};
  page.gauge(kStored, labels, static_cast<double>(storage.used));
  if (storage.quota != kNoQuota) page.gauge(kQuota, labels, static_cast<double>(storage.quota));
}

void expose_history(Exposition& page, const CompanyId& company, const TaskMeters::Reading& reading) {
  const auto expose_counts = [&](const Metric& metric, std::string_view label,
                                 const TaskMeters::Counts& counts) {
    for (const auto& [word, count] : counts)
      page.counter(metric, {{"company", company.str()}, {label, word}}, static_cast<double>(count));
  };
  const Exposition::Labels labels{{"company", company.str()}};
  page.counter(kSubmitted, labels, static_cast<double>(reading.totals.submitted));
  expose_counts(kTasksEnded, "outcome", reading.totals.tasks_ended);
  expose_counts(kRunsEnded, "outcome", reading.totals.runs_ended);
  expose_counts(kRunFailures, "reason", reading.totals.run_failures);
  expose_counts(kDenials, "reason", reading.totals.denials);
  page.histogram(kWait, labels, reading.waits);
  page.histogram(kRunTime, labels, reading.run_times);
}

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

// What all companies share.
void expose_instance(Exposition& page, const Services& services) {
  page.gauge(kBuild, {{"version", version()}}, 1);
  const StoreMeters& meters = services.store.meters();
  page.histogram(kStoreTime, {{"operation", "read"}}, meters.reads.read());
  page.histogram(kStoreTime, {{"operation", "write"}}, meters.writes.read());
  page.histogram(kStoreTime, {{"operation", "commit"}}, meters.commits.read());
  page.counter(kStoreFailures, {}, static_cast<double>(services.store.failures()));
  expose_process(page);
}

http::Response get_metrics(Call& call) {
  const Services& services = call.services;
  // Only an operator's token lacks a company, and the monitor's that an operator made for the instance.
  const std::optional<CompanyId>& only = call.token().company;
  Exposition page;
  std::map<CompanyId, Fleet> fleets = survey_fleets(services);
  for (const Company& company : services.store.read(list_companies)) {
    if (only && *only != company.id) continue;
    expose_fleet(page, company.id, fleets[company.id]);
    expose_queue(page, services, company.id);
    expose_storage(page, services, company.id);
    expose_history(page, company.id, services.event_bus.meters().read(company.id));
  }
  // It shows how busy all companies are, so it is not for any one of them.
  if (!only) expose_instance(page, services);
  return {.body = page.text(), .content_type = Exposition::kContentType};
}

}  // namespace

std::vector<Route> metrics_routes() { return {{"GET", "/metrics", Role::monitor, get_metrics}}; }

}  // namespace trimus::coordinator
