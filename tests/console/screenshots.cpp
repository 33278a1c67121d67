// Fills an instance with a day of real tasks, and photographs each page of its console.

#include <fmt/core.h>

#include <regex>

#include "shared/os/signals.h"
#include "tests/console/demo.h"
#include "tests/support/stepped_clock.h"

namespace trimus::test {
namespace {

using namespace std::chrono_literals;

constexpr int kHours = 23;

struct Album {
  fs::path directory;
  std::regex wanted;  // Of the views' names.
};

void photograph(const ConsoleWorld& world, const Page& page, const View& view, const Album& album) {
  if (!std::regex_match(view.name, album.wanted)) return;
  page.resize(1280, 800);
  show(world, page, view);
  for (const char* scheme : {"dark", "light"}) {
    page.prefer_scheme(scheme);
    page.screenshot(album.directory / fmt::format("{}-{}.png", view.name, scheme), true);
  }
  page.resize(375, 740);
  page.screenshot(album.directory / fmt::format("{}-phone.png", view.name), true);
  for (const std::string& problem : page.take_problems()) fmt::print("{}: {}\n", view.name, problem);
}

// The coordinator's clock starts a day back and catches up, so that the plots have a past.
void live_through_a_day(Instance& instance, Demo& demo, const SteppedClock& clock) {
  for (int step = 0; step < 2 * kHours; ++step) {
    clock.step_to(step * 30min - std::chrono::hours(kHours));
    const int hour = step / 2;
    const int rush = std::max(0, 7 - std::abs(hour - 14));
    std::vector<std::string> tasks(1 + rush + (step * step % 3));
    for (std::string& task : tasks) task = demo.submit_routine();
    for (const std::string& task : tasks) instance.await_end(task);
    if (rush > 2 && step % 3 == 0) demo.run_agent(rush);
  }
  clock.step_to(0s);
}

void take_screenshots(const Album& album) {
  fs::create_directories(album.directory);
  const SteppedClock clock(-std::chrono::hours(kHours));
  ConsoleWorld world({.serve_flags = {"--certificate-seconds", "30d"}, .environment = clock.environment()});

  const Page newcomer = world.sign_in();
  for (const View& view : empty_views()) photograph(world, newcomer, view, album);
  newcomer.visit("about:blank");

  Demo demo(world.instance());
  live_through_a_day(world.instance(), demo, clock);
  const std::vector<View> views = demo.set_the_scene();
  const Page admin = world.sign_in();
  for (const View& view : views) photograph(world, admin, view, album);
  photograph(world, world.browser().open(), {"sign-in", "", "trimus console"}, album);
}

}  // namespace
}  // namespace trimus::test

int main(int argc, char** argv) {
  try {
    if (argc != 3) throw std::runtime_error("usage: console-screenshots DIRECTORY PATTERN");
    trimus::prepare_process();
    trimus::test::take_screenshots({std::filesystem::absolute(argv[1]), std::regex(argv[2])});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "console-screenshots: %s\n", error.what());
    return 1;
  }
}
