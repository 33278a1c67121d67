// What 2,000 connected, idle workers cost their coordinator.

#include <ctime>

#include "shared/os/signals.h"
#include "shared/os/system_error.h"
#include "tests/bench/measuring.h"
#include "tests/bench/row.h"
#include "tests/bench/simulated_fleet.h"

namespace trimus::bench {
namespace {

using namespace std::chrono_literals;

constexpr int kWorkers = 2000;
constexpr auto kClaimWait = 50s;  // A real worker's.
// A whole number of heartbeats, which last 40 s, and of the coordinator's rounds of chores.
constexpr auto kWindow = 120s;

std::chrono::duration<double> processor_time(pid_t process) {
  clockid_t clock = 0;
  timespec used{};
  if (::clock_getcpuclockid(process, &clock) != 0) throw std::runtime_error("the coordinator has gone");
  checked(::clock_gettime(clock, &used), "read the coordinator's processor time");
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

void repeat_when_answered(Switchboard& board, Wire& wire, std::string request) {
  board.add(wire, [&wire, request = std::move(request)](std::string_view input) {
    if (reply_body(input)) wire.send(request);
  });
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
  std::list<SimulatedWorker> workers;
  Switchboard board;
  for (int i = 0; i < kWorkers; ++i) {
    SimulatedWorker& worker = workers.emplace_back(fleet.enrol());
    // The first claims differ in length, so that any window sees its share of the later ones.
    worker.calls.send(worker.claim(kClaimWait * (i + 1) / kWorkers));
    repeat_when_answered(board, worker.calls, worker.claim(kClaimWait));
    repeat_when_answered(board, worker.heartbeats, worker.heartbeat());
    board.serve(Clock::now());
  }

  const pid_t coordinator = instance.coordinator().pid();
  const auto before = processor_time(coordinator);
  for (const Deadline end = Clock::now() + kWindow; Clock::now() < end;) board.serve(end);
  const double share = (processor_time(coordinator) - before) / kWindow;
  const double peak = memory_mib(coordinator, "VmHWM");
  require_all_online(instance);
  return {{.what = "2,000 idle workers: coordinator's memory", .unit = "MiB", .trimus = peak, .bound = 300},
          {.what = "2,000 idle workers: coordinator's CPU",
           .unit = "% of a core",
           .trimus = 100 * share,
           .bound = 3}};
}

}  // namespace
}  // namespace trimus::bench

int main() { return trimus::bench::print_rows(trimus::bench::measure); }
