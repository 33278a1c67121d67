// How long the console's pages take to show, with 100,000 tasks and a log of 100 MiB.

#include <fmt/core.h>

#include <algorithm>

#include "shared/os/signals.h"
#include "tests/console/backlog.h"
#include "tests/console/console_world.h"

namespace trimus::test {
namespace {

constexpr int kLoads = 9;
constexpr double kTargetMilliseconds = 1000;

// From the start of the navigation to the frame after the text has come.
constexpr const char* kTimeUntilShown = R"js(async (text) => {
  while (!document.querySelector('main')?.innerText.includes(text)) {
    if (performance.now() > 60000) throw new Error(`${text} never showed`);
    await new Promise(requestAnimationFrame);
  }
  await new Promise(requestAnimationFrame);
  return performance.now();
})js";

int measure() {
  ConsoleWorld world;
  world.instance().add_worker();
  add_backlog(world.instance());
  const std::string task = run_with_huge_log(world.instance());
  const Page page = world.sign_in();

  const struct {
    std::string name, page, shows;
  } views[] = {{"Task list", "/tasks", "job 100000."},
               {"Search for the oldest", "/tasks?search=000001.", "job 000001."},
               {"Overview", "", "Success rate"},
               {"End of the log", "/tasks/" + task, "the last line"}};
  bool met = true;
  fmt::print("{:<24}{:>12}{:>12}\n", "", "median ms", "worst ms");
  for (const auto& view : views) {
    std::vector<double> milliseconds(kLoads);
    for (double& taken : milliseconds) {
      page.visit(world.url_of(view.page));
      taken = page.evaluate(kTimeUntilShown, view.shows);
    }
    std::ranges::sort(milliseconds);
    fmt::print("{:<24}{:>12.0f}{:>12.0f}\n", view.name, milliseconds[kLoads / 2], milliseconds.back());
    met = met && milliseconds[kLoads / 2] <= kTargetMilliseconds;
  }
  fmt::print("The target, a median of {} ms for each, is {}.\n", kTargetMilliseconds, met ? "met" : "missed");
  return met ? 0 : 1;
}

}  // namespace
}  // namespace trimus::test

int main() {
  try {
    trimus::prepare_process();
    return trimus::test::measure();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "console-latency: %s\n", error.what());
    return 2;
  }
}
