// What waiting tasks cost among many workers or many kinds of task, beside the same among few.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "shared/os/signals.h"
#include "shared/text/strings.h"
#include "tests/bench/measuring.h"
#include "tests/bench/row.h"
#include "tests/bench/simulated_fleet.h"

namespace trimus::bench {
namespace {

constexpr int kListed = 1000;
const std::string kTasks = "/v1/companies/default/tasks";

// No worker has so much memory.
std::string waiting_task(int kind) {
  return fmt::format(R"({{"adapter_config":{{"command":["true"],"memory":"{}m"}}}})", 4'000'000 + kind);
}

class Crowd {
 public:
  Crowd(int workers, int kinds) : fleet_(instance_, workers + 1), kinds_(kinds) {
    for (int i = 0; i < workers; ++i) {
      SimulatedWorker& worker = workers_.emplace_back(fleet_.connect(fleet_.join()));
      worker.heartbeats.send(worker.heartbeat(1));
      board_.add(worker.heartbeats, [&worker](std::string_view input) {
        if (reply_body(input)) worker.heartbeats.send(worker.heartbeat(1));
      });
      board_.serve(Clock::now());
    }
    submitter_.emplace(fleet_.enrol());  // Only now, since a connection that is not used is soon closed.
    for (int queued = 0; queued < std::max(kinds, kListed); queued += kListed) {
      std::vector<std::string> tasks(kListed);
      for (std::string& task : tasks) task = waiting_task(next_++ % kinds_);
      ask(submitter_.value().calls.value(), fleet_.submit("[" + join(tasks, ",") + "]"));
    }
  }

  double submit() {
    const std::string request = fleet_.submit(waiting_task(next_++ % kinds_));
    return timed([&] {
      if (ask(submitter_.value().calls.value(), request).find("no worker can run it") == std::string::npos)
        throw std::runtime_error("a task was not told why it waits");
    });
  }

  double list() {
    return timed([&] { api_.get(kTasks, {{"state", "queued"}, {"limit", std::to_string(kListed)}}); });
  }

 private:
  double timed(const std::function<void()>& work) {
    while (board_.serve(Clock::now())) {
    }
    return milliseconds_of(work);
  }

  test::Instance instance_;
  SimulatedFleet fleet_;
  std::optional<SimulatedWorker> submitter_;
  http::Client api_{instance_.api_options()};
  std::list<SimulatedWorker> workers_;
  Switchboard board_;
  const int kinds_;
  int next_ = 0;
};

std::vector<Row> measure() {
  raise_descriptor_limit();
  Crowd workers(15'000, 1);  // First, since it takes minutes, in which the others' leases would lapse.
  Crowd few(10, 1);
  Crowd kinds(10, 20'000);
  std::vector<Row> rows;
  for (const auto& [what, work, samples] : {std::tuple("A task that must wait", &Crowd::submit, 50),
                                            {"A list of 1,000 queued", &Crowd::list, 3}}) {
    const auto on = [work = work, samples = samples](Crowd& crowd) {
      return Contender{samples, [&crowd, work] { return (crowd.*work)(); }};
    };
    const std::vector<double> times = medians_in_turns(5, {on(few), on(workers), on(kinds)});
    for (const auto& [crowd, time] : {std::pair("15,000 workers", times[1]), {"20,000 kinds", times[2]}})
      rows.push_back({fmt::format("{}, with {}", what, crowd),
                      "ms",
                      time,
                      {"10 workers, one kind", times[0]},
                      Reach::at_most_times,
                      2});
  }
  return rows;
}

}  // namespace
}  // namespace trimus::bench

int main() { return trimus::bench::print_rows(trimus::bench::measure); }
