// The fault harness as a command. docs/testing.md says how to use it.
#include <fmt/core.h>
#include <unistd.h>

#include <CLI/CLI.hpp>

#include "shared/os/files.h"
#include "shared/program/command_line.h"
#include "tests/faults/campaign.h"
#include "tests/faults/checker.h"
#include "tests/faults/comeback.h"
#include "tests/faults/summary.h"
#include "tests/support/test_image.h"

namespace trimus::faults {
namespace {

using namespace std::chrono_literals;

constexpr auto kComebackTarget = 30s;
// Long enough for every worker's pause between tries to reach its longest.
constexpr auto kComebackOutage = 15s;

void judge(const History& history) {
  const std::vector<Violation> violations = check(history);
  fmt::print("{}\n", summarise(history));
  for (const auto& [rule, detail] : violations) fmt::print("{}: {}\n", rule, detail);
  fmt::print("{} violations\n", violations.size());
  if (!violations.empty()) throw ExitWith{1};
}

void run(const Scale& scale, const fs::path& out) {
  if (::geteuid() != 0 || !test::docker_is_usable()) throw std::runtime_error("this needs root and Docker");
  fs::create_directories(out);
  const Deadline start = Clock::now();
  const History history = run_campaign(scale, out);
  history.save(out / "history.json");
  fmt::print("Seed {} took {} s. Its history and the daemons' logs are in {}.\n\n", scale.seed,
             (Clock::now() - start) / 1s, out.native());
  judge(history);
  if (history.tasks.size() < scale.tasks || history.faults.size() < scale.faults) {
    throw std::runtime_error(
        fmt::format("the run stalled after {} tasks and {} faults; see the daemons' logs",
                    history.tasks.size(), history.faults.size()));
  }
}

void comeback(int workers) {
  const auto taken = time_comeback(workers, kComebackOutage);
  if (!taken) throw std::runtime_error("some workers never came back");
  fmt::print("All {} workers were back in {:.1f} s. The target is {} s.\n", workers,
             std::chrono::duration<double>(*taken).count(), kComebackTarget.count());
  if (*taken > kComebackTarget) throw ExitWith{1};
}

struct Arguments {
  Scale scale{.tasks = 10'000, .faults = 270, .workers = 6};
  std::string out = "build/fault-run";
  std::string history;
  int crowd = 300;
};

void define(CLI::App& app, Arguments& given) {
  CLI::App* command = app.add_subcommand("run", "Run tasks under faults, and check what happened");
  command->option_defaults()->always_capture_default();
  command->add_option("--seed", given.scale.seed, "Decides the tasks and the faults");
  command->add_option("--tasks", given.scale.tasks)->check(CLI::Range(1, 1'000'000));
  command->add_option("--faults", given.scale.faults, "About one a second")->check(CLI::Range(0, 50'000));
  command->add_option("--workers", given.scale.workers)->check(CLI::Range(2, 100));
  command
      ->add_option("--coordinators", given.scale.coordinators,
                   "Several share a PostgreSQL, which is crashed too")
      ->check(CLI::Range(1, 9));
  command->add_option("--out", given.out, "Gets the history and the daemons' logs")->type_name("DIR");
  command->callback([&] { run(given.scale, given.out); });

  command = app.add_subcommand("check", "Check a saved history");
  command->add_option("history", given.history)->type_name("FILE")->required();
  command->callback([&] { judge(History::load(given.history)); });

  command = app.add_subcommand("comeback", "Time the return of many workers to a restarted coordinator");
  command->add_option("--workers", given.crowd)->capture_default_str()->check(CLI::Range(1, 1000));
  command->callback([&] { comeback(given.crowd); });
}

}  // namespace
}  // namespace trimus::faults

int main(int argc, char** argv) {
  trimus::faults::Arguments given;
  return trimus::run_program("fault-run", "Holds Trimus to its promises while things go wrong", argc, argv,
                             [&](CLI::App& app) { trimus::faults::define(app, given); });
}
