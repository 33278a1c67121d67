// What 15,000 connected, idle workers cost their coordinator, and how soon they are back after its restart.

#include <csignal>
#include <ctime>
#include <future>

#include "shared/os/signals.h"
#include "shared/os/system_error.h"
#include "tests/bench/measuring.h"
#include "tests/bench/row.h"
#include "tests/bench/simulated_fleet.h"

namespace trimus::bench {
namespace {

using namespace std::chrono_literals;

constexpr int kWorkers = 15'000;
constexpr std::size_t kDiallers = 16;
constexpr std::chrono::seconds kHeartbeat = 40s;
// A whole number of heartbeats, which last 40 s, and of the coordinator's rounds of chores.
constexpr auto kWindow = 120s;

std::chrono::duration<double> processor_time(pid_t process) {
  clockid_t clock = 0;
  timespec used{};
  if (::clock_getcpuclockid(process, &clock) != 0) throw std::runtime_error("the coordinator has gone");
  checked(::clock_gettime(clock, &used), "read the coordinator's processor time");
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

using Workers = std::vector<std::optional<SimulatedWorker>>;

// The first heartbeats differ in length, so that any window sees its share of the later ones.
Workers connect_all(const SimulatedFleet& fleet, const std::vector<http::TlsIdentity>& identities) {
  Workers workers(identities.size());
  std::vector<std::future<void>> diallers;
  diallers.reserve(kDiallers);
  for (std::size_t first = 0; first < kDiallers; ++first) {
    diallers.push_back(std::async(std::launch::async, [&, first] {
      for (std::size_t i = first; i < workers.size(); i += kDiallers) {
        SimulatedWorker& worker = workers[i].emplace(fleet.connect(identities[i]));
        worker.heartbeats.send(worker.heartbeat(1, std::chrono::seconds(1 + i) % kHeartbeat + 1s));
      }
    }));
  }
  for (auto& dialler : diallers) dialler.get();
  return workers;
}

void require_all_online(const test::Instance& instance) {
  const Json workers = instance.json({"worker", "list"});
  const auto is_online = [](const Json& worker) { return worker.at("state") == "online"; };
  if (std::count_if(workers.begin(), workers.end(), is_online) != kWorkers)
    throw std::runtime_error("not every worker stayed online");
}

std::vector<Row> measure() {
  raise_descriptor_limit();
  test::Instance instance;
  SimulatedFleet fleet(instance, kWorkers);
  std::vector<http::TlsIdentity> identities;
  identities.reserve(kWorkers);
  for (int i = 0; i < kWorkers; ++i) identities.push_back(fleet.join());
  instance.coordinator().signal(SIGTERM);
  instance.coordinator().wait();

  Workers workers;
  const double comeback = milliseconds_of([&] {
    instance.start_coordinator();
    workers = connect_all(fleet, identities);
  });
  Switchboard board;
  for (auto& worker : workers) {
    board.add(worker->heartbeats, [&idle = *worker](std::string_view input) {
      if (reply_body(input)) idle.heartbeats.send(idle.heartbeat(1));
    });
  }
  // The heartbeats that came due meanwhile.
  for (const Deadline end = Clock::now() + 5s; Clock::now() < end;) board.serve(end);

  const pid_t coordinator = instance.coordinator().pid();
  const auto before = processor_time(coordinator);
  for (const Deadline end = Clock::now() + kWindow; Clock::now() < end;) board.serve(end);
  const double share = (processor_time(coordinator) - before) / kWindow;
  const double peak = memory_mib(coordinator, "VmHWM");
  require_all_online(instance);
  return {{.what = "15,000 idle workers: coordinator's memory", .unit = "MiB", .trimus = peak, .bound = 600},
          {.what = "15,000 idle workers: coordinator's CPU",
           .unit = "% of a core",
           .trimus = 100 * share,
           .bound = 8},
          {.what = "15,000 workers are back after a restart",
           .unit = "s",
           .trimus = comeback / 1000,
           .bound = 60}};
}

}  // namespace
}  // namespace trimus::bench

int main() { return trimus::bench::print_rows(trimus::bench::measure); }
