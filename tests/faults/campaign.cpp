#include "tests/faults/campaign.h"

#include <algorithm>
#include <list>
#include <thread>

#include "shared/text/units.h"
#include "tests/faults/load.h"
#include "tests/faults/workspaces.h"

namespace trimus::faults {
namespace {

using namespace std::chrono_literals;

constexpr auto kTick = 20ms;
constexpr auto kMeanFaultInterval = 1s;
// A full disk or a tap needs the right call to come by. It waits this long for one.
constexpr auto kPatienceForBite = 8s;
// How far the plan may run ahead of the client, in faults. Others must be able to strike during an outage.
constexpr double kLongestLead = 6;
// Longer than a dead connection takes to be noticed.
constexpr auto kPatienceForRest = 60s;

// Inflicts the planned faults in order, several at a time, and heals each when its time is up.
class Injector {
 public:
  Injector(Fleet& fleet, const std::vector<FaultPlan>& plans) : fleet_(fleet), plans_(plans) {}

  // How many tasks are due before the next fault, if there is one.
  std::optional<std::size_t> next_mark() const {
    return next_ < plans_.size() ? std::optional(plans_[next_].after_tasks) : std::nullopt;
  }
  bool is_done() const { return !next_mark() && active_.empty(); }
  const std::vector<InflictedFault>& record() const { return record_; }

  void tick(std::size_t tasks_due) {
    active_.remove_if([this](Active& active) { return try_to_heal(active); });
    if (!next_mark() || tasks_due < *next_mark()) return;
    const FaultPlan& plan = plans_[next_];
    const Part part = part_struck_by(plan.fault.kind);
    const auto is_in_the_way = [&](const Active& other) {
      return other.plan.fault.host == plan.fault.host && part_struck_by(other.plan.fault.kind) == part;
    };
    if (std::ranges::any_of(active_, is_in_the_way)) return;

    const std::size_t earlier_bites = fleet_.bites(plan.fault);
    const Timestamp began = wall_now();
    fleet_.inflict(plan.fault);
    const bool awaits_bite = part == Part::disk || part == Part::tap;
    active_.push_back({plan, began, earlier_bites, awaits_bite,
                       Clock::now() + (awaits_bite ? kPatienceForBite : plan.length)});
    ++next_;
  }

 private:
  struct Active {
    const FaultPlan& plan;
    Timestamp began;
    std::size_t earlier_bites;
    bool awaits_bite;  // Its length counts from then.
    Deadline until;
  };

  bool try_to_heal(Active& active) {
    const Fault& fault = active.plan.fault;
    if (active.awaits_bite && fleet_.bites(fault) > active.earlier_bites) {
      active.awaits_bite = false;
      active.until = Clock::now() + active.plan.length;
    }
    if (Clock::now() < active.until) return false;
    const Timestamp ended = wall_now();
    if (!fleet_.heal(fault)) {
      active.until += 500ms;
      return false;
    }
    record_.push_back({fault, {active.began, ended}, fleet_.bites(fault) - active.earlier_bites});
    return true;
  }

  Fleet& fleet_;
  const std::vector<FaultPlan>& plans_;
  std::size_t next_ = 0;
  std::list<Active> active_;
  std::vector<InflictedFault> record_;
};

// Tasks fall due at an even pace, and neither they nor the faults may leave the other behind. It ends when
// all is done, or when nothing has moved for long, which the checker will find the cause of.
void play(Fleet& fleet, const Plan& plan, History& history) {
  Load load(fleet, plan.tasks);
  Injector injector(fleet, plan.faults);
  const double tasks_per_fault =
      static_cast<double>(plan.tasks.size()) / static_cast<double>(plan.faults.size() + 1);
  double due = 0;
  std::size_t progress = 0;
  Deadline moved_at = Clock::now();
  for (Deadline last = moved_at; !load.is_done() || !injector.is_done();) {
    std::this_thread::sleep_for(kTick);
    const Deadline now = Clock::now();
    const double intervals =
        std::chrono::duration<double>(now - std::exchange(last, now)) / kMeanFaultInterval;
    due = std::min({due + intervals * tasks_per_fault,
                    static_cast<double>(injector.next_mark().value_or(plan.tasks.size())),
                    static_cast<double>(load.submitted()) + 1 + kLongestLead * tasks_per_fault});
    load.allow(static_cast<std::size_t>(due));
    injector.tick(static_cast<std::size_t>(due));
    fleet.require_daemons_alive();
    if (const std::size_t moves = load.ended() + injector.record().size();
        std::exchange(progress, moves) != moves)
      moved_at = now;
    if (now > moved_at + kPatienceForRest || (load.is_done() && load.ended() < plan.tasks.size())) break;
  }
  load.record_in(history);
  history.faults = injector.record();
}

// Late reports, fenced runs and a restarted worker's doctor all take a while to clear.
Census census_at_rest(const Fleet& fleet, const Census& allowed) {
  for (const Deadline deadline = Clock::now() + kPatienceForRest;; std::this_thread::sleep_for(200ms)) {
    fleet.require_daemons_alive();
    Census found = take_census(fleet.territory());
    if (excess(found, allowed).empty() || Clock::now() > deadline) return found;
  }
}

}  // namespace

void finish_history(Fleet& fleet, const std::set<std::string>& warm_up, History& history) {
  history.found_when_idle = census_at_rest(fleet, history.allowed_when_idle);
  // So that nothing is read from memory.
  for (const std::string& name : fleet.coordinators()) fleet.inflict({FaultKind::kill, name});
  history.stored_bytes = fleet.stored_bytes();
  for (const std::string& name : fleet.coordinators()) fleet.heal({FaultKind::kill, name});
  fleet.use_api([&](http::Client& api) { history.tasks = read_store(api, warm_up, history.submissions); });
  fleet.run_client([&](Submitters& submitters) {
    for (Submitter& submitter : submitters) submitter.direct.set_read_timeout(kPatienceForRest);
    for (Upload& upload : history.uploads)
      read_back(submitters.at(static_cast<std::size_t>(upload.submitter)).direct, upload);
  });
  history.found_when_stopped = fleet.stop();
  history.executions = fleet.executions();
}

History run_campaign(const Scale& scale, const fs::path& logs) {
  const Plan plan = make_plan(scale);
  Fleet fleet(
      {.workers = scale.workers,
       .coordinators = scale.coordinators,
       .containers = true,
       .coordinator_disk_bytes = 64 * kMiB + scale.tasks * 32 * kKiB + room_for_workspaces(plan.tasks),
       .logs = logs});
  fleet.lift_quota();
  const std::set<std::string> warm_up = fleet.warm_up();
  History history{.allowed_when_idle = fleet.allowance()};
  play(fleet, plan, history);
  finish_history(fleet, warm_up, history);
  return history;
}

}  // namespace trimus::faults
