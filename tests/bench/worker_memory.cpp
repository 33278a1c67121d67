// A worker's resident memory: when it is idle, and at its peak while a task floods its log.

#include "tests/bench/measuring.h"
#include "tests/bench/row.h"
#include "tests/support/instance.h"

namespace trimus::bench {
namespace {

// Returns once the coordinator has the outcome, and so all of the log that the default limit keeps.
void write_to_stdout(const test::Instance& instance, const std::string& size) {
  const Json task = instance.await_end(instance.submit_script("yes 'a line of output' | head -c " + size));
  if (task.at("state") != "succeeded") throw std::runtime_error("a task did not succeed: " + to_text(task));
}

std::vector<Row> measure() {
  test::Instance instance;
  const pid_t worker = instance.add_worker().process().pid();
  for (int run = 0; run < 20; ++run) instance.must({"run", "--", "echo", "hello"});
  const double idle = memory_mib(worker, "VmRSS");
  const double own = memory_mib(worker, "RssAnon");
  write_to_stdout(instance, "32M");
  const double small_peak = memory_mib(worker, "VmHWM");
  write_to_stdout(instance, "1G");
  return {{.what = "Worker memory, idle",
           .unit = "MiB",
           .trimus = idle,
           .reach = Reach::under,
           .bound = 20,
           .others = {{"without mapped files", own}}},
          {.what = "Worker's peak while a task writes 1 GiB",
           .unit = "MiB",
           .trimus = memory_mib(worker, "VmHWM"),
           .peer = {"writing 32 MiB", small_peak},
           .reach = Reach::at_most_times,
           .bound = 1.1,
           .others = {{"idle afterwards", memory_mib(worker, "VmRSS")}}}};
}

}  // namespace
}  // namespace trimus::bench

int main() { return trimus::bench::print_rows(trimus::bench::measure); }
