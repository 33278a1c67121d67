// How long the console's pages take to show, with 100,000 tasks and a log of 100 MiB.

#include <algorithm>

#include "tests/bench/measuring.h"
#include "tests/bench/row.h"
#include "tests/console/backlog.h"
#include "tests/console/console_world.h"

namespace trimus::bench {
namespace {

constexpr int kLoads = 9;

// From the start of the navigation to the frame after the text has come.
constexpr const char* kTimeUntilShown = R"js(async (text) => {
  while (!document.querySelector('main')?.innerText.includes(text)) {
    if (performance.now() > 60000) throw new Error(`${text} never showed`);
    await new Promise(requestAnimationFrame);
  }
  await new Promise(requestAnimationFrame);
  return performance.now();
})js";

std::vector<Row> measure() {
  test::ConsoleWorld world;
  world.instance().add_worker();
  test::add_backlog(world.instance());
  const std::string task = test::run_with_huge_log(world.instance());
  const test::Page page = world.sign_in();

  const auto load = [&](const char* what, const std::string& path, const char* shows) {
    std::vector<double> milliseconds(kLoads);
    for (double& taken : milliseconds) {
      page.visit(world.url_of(path));
      taken = page.evaluate(kTimeUntilShown, shows);
    }
    return Row{.what = what,
               .unit = "ms",
               .trimus = median(milliseconds),
               .reach = Reach::under,
               .bound = 1000,
               .others = {{"slowest", std::ranges::max(milliseconds)}}};
  };
  return {load("List of 100,000 tasks", "/tasks", "job 100000."),
          load("Search for the oldest of them", "/tasks?search=000001.", "job 000001."),
          load("Overview of them", "", "Success rate"),
          load("End of a 100 MiB log", "/tasks/" + task, "the last line")};
}

}  // namespace
}  // namespace trimus::bench

int main() { return trimus::bench::print_rows(trimus::bench::measure); }
