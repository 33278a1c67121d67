#include "tests/faults/plan.h"

#include <algorithm>

#include "shared/text/units.h"
#include "tests/support/seeded_dice.h"

namespace trimus::faults {
namespace {

using namespace std::chrono_literals;

TaskPlan draw_task(test::SeededDice& dice) {
  TaskPlan task{.max_attempts = dice.from(1, 3), .leaves_straggler = dice.chance(15)};
  const int sort = dice.from(0, 99);
  if (sort < 2) task.setting = Setting::container;
  if (sort >= 98) task.setting = Setting::workspace;
  // Containers are few, so each stays long enough to meet a fault.
  task.length = sort < 7    ? dice.between(1s, 5s)
                : sort < 30 ? dice.between(100ms, 800ms)
                            : dice.between(0ms, 30ms);
  // Under what a worker holds in memory on a full disk, so that no log is ever cut.
  task.stdout_size = dice.below(dice.chance(1) ? 3 * kMiB / 2 : dice.chance(15) ? 64 * kKiB : 2 * kKiB);
  if (dice.chance(10)) task.exit_code = dice.from(1, 9);
  if (dice.chance(2)) task.cancel_after = dice.between(0ms, 300ms);
  if (dice.chance(2)) {
    task.exit_code.reset();
    task.cancel_after = dice.between(2s, 10s);
  }
  if (dice.chance(5)) task.repeat_after = dice.between(0s, 8s);
  return task;
}

// New projects come up all through the run, so there is always something to upload.
WorkspacePlan draw_workspace(test::SeededDice& dice, std::size_t task_number) {
  constexpr std::size_t kTasksPerProject = 100;
  // A row, a blob, and a blob in several parts.
  constexpr std::size_t kSmall = 2 * kKiB;
  constexpr std::size_t kMedium = 300 * kKiB;
  constexpr std::size_t kLarge = 9 * kMiB / 2;
  const int project = static_cast<int>(task_number / kTasksPerProject) + dice.from(0, 2);
  return {.submitter = (project + (dice.chance(20) ? 1 : 0)) % kSubmitters,
          .project = project,
          .bulk_size = project % 8 == 3   ? kLarge
                       : project % 2 == 1 ? kMedium
                                          : 0,
          .variation = dice.from(0, 9),
          .result_size = dice.chance(2)    ? kLarge
                         : dice.chance(10) ? kMedium
                                           : dice.below(kSmall),
          .has_artifacts = dice.chance(40)};
}

// A fault's host is left empty where it is for some worker.
std::vector<Fault> shuffled_deck(test::SeededDice& dice, int coordinators) {
  using enum FaultKind;
  std::vector<Fault> deck{{kill, kCoordinator},
                          {freeze, kCoordinator},
                          {fill_disk, kCoordinator},
                          {cut_link, kClient},
                          {drop_submit_reply, kClient}};
  if (coordinators > 1) {
    const std::vector<std::string> names = coordinator_names(coordinators);
    deck.erase(deck.begin(), deck.begin() + 3);
    deck.insert(deck.end(), {{kill, kDatabase}, {freeze, names.at(dice.below(names.size()))}});
    for (const std::string& name : names) deck.push_back({kill, name});
  }
  for (const FaultKind kind : {kill, kill, kill, freeze, freeze, fill_disk, cut_link, cut_link, cut_requests,
                               cut_replies, drop_claim_reply, drop_confirm_reply, drop_report_reply}) {
    deck.push_back({kind});
  }
  for (std::size_t left = deck.size(); left > 1; --left) std::swap(deck[left - 1], deck[dice.below(left)]);
  return deck;
}

std::string draw_worker(test::SeededDice& dice, FaultKind kind, int workers) {
  for (;;) {
    const int index = dice.from(0, workers - 1);
    // A restart hides what a process has leaked, so the first worker lives through the whole run.
    if (kind == FaultKind::kill && index == 0) continue;
    if (part_struck_by(kind) != Part::tap || is_tapped(index)) return worker_name(index);
  }
}

milliseconds draw_length(test::SeededDice& dice, const Fault& fault) {
  if (part_struck_by(fault.kind) == Part::tap) return 0ms;
  // All work stands still during these, so most are brief.
  const bool stops_everything =
      fault.host == kCoordinator || fault.host == kClient || fault.host == kDatabase;
  if (dice.chance(stops_everything ? 65 : 35)) return dice.between(100ms, kLease / 2);
  const milliseconds passed = !stops_everything && dice.chance(30) ? kLostAfter + 1s : kLease;
  return passed + dice.between(500ms, 2500ms);
}

}  // namespace

Part part_struck_by(FaultKind kind) {
  using enum FaultKind;
  if (kind == kill || kind == freeze) return Part::process;
  if (kind == fill_disk) return Part::disk;
  return kind == cut_link || kind == cut_requests || kind == cut_replies ? Part::link : Part::tap;
}

std::vector<std::string> coordinator_names(int count) {
  if (count == 1) return {kCoordinator};
  std::vector<std::string> names;
  while (std::ssize(names) < count) names.push_back("coordinator-" + std::to_string(names.size()));
  return names;
}

bool is_one_of_several_coordinators(const std::string& host) { return host.starts_with("coordinator-"); }

std::string worker_name(int index) { return "worker-" + std::to_string(index); }

Plan make_plan(const Scale& scale) {
  test::SeededDice dice(scale.seed);
  Plan plan;
  while (plan.tasks.size() < scale.tasks) plan.tasks.push_back(draw_task(dice));
  test::SeededDice workspace_dice(~scale.seed);
  for (std::size_t i = 0; i < plan.tasks.size(); ++i) {
    TaskPlan& task = plan.tasks[i];
    // Mostly those that last long enough to meet a fault.
    if (task.setting != Setting::workspace && workspace_dice.chance(task.length >= 100ms ? 35 : 6))
      task.workspace = draw_workspace(workspace_dice, i);
  }

  std::vector<Fault> deck;
  const std::size_t spacing = scale.tasks / (scale.faults + 1);
  for (std::size_t i = 0; i < scale.faults; ++i) {
    if (deck.empty()) deck = shuffled_deck(dice, scale.coordinators);
    Fault fault = std::move(deck.back());
    deck.pop_back();
    if (fault.host.empty()) fault.host = draw_worker(dice, fault.kind, scale.workers);
    // The coordinator too is given time to leak.
    if (fault.kind == FaultKind::kill && fault.host == kCoordinator && i > scale.faults * 4 / 5)
      fault.kind = FaultKind::freeze;
    const std::size_t mark = scale.tasks * i / (scale.faults + 1) + spacing / 2 + dice.below(spacing + 1);
    const milliseconds length = draw_length(dice, fault);
    plan.faults.push_back({std::move(fault), mark, length});
  }
  return plan;
}

}  // namespace trimus::faults
