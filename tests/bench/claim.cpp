// How long a claim takes behind a million tasks for other tags, beside the same with none.

#include <SQLiteCpp/Database.h>
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "tests/bench/measuring.h"
#include "tests/bench/row.h"
#include "tests/bench/simulated_fleet.h"

namespace trimus::bench {
namespace {

constexpr int kBacklog = 1'000'000;
constexpr int kTags = 1000;
constexpr int kRounds = 10;
constexpr int kSamplesPerRound = 50;

// Copies of one real submission: making each through the API would take minutes. The ids are spread as random
// ones are, but written in order, which is quicker.
void copy_only_task(const fs::path& store) {
  SQLite::Database(store, SQLite::OPEN_READWRITE)
      .exec(fmt::format(R"sql(
PRAGMA journal_mode = OFF;
BEGIN;
CREATE TEMP TABLE task AS SELECT * FROM tasks JOIN task_contents USING (company);
DELETE FROM task_contents;
DELETE FROM tasks;
CREATE TEMP VIEW copies AS
  WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {0})
  SELECT n, printf('%08x', n * (0xffffffff / {0})) || substr(id, 9) AS new_id, 'pool=' || (n % {1}) AS tag, task.*
  FROM numbers CROSS JOIN task;
INSERT INTO tasks (company, id, seq, state, adapter, tags, priority, summary, requirements, attempts,
                   max_attempts, cancel_requested, submitted_by, author, created_at, agent_tags)
  SELECT company, new_id, n, state, adapter, replace(tags, 'pool=0', tag), priority, summary,
         replace(requirements, 'pool=0', tag), attempts, max_attempts, cancel_requested, submitted_by, author,
         created_at, agent_tags FROM copies;
INSERT INTO task_contents SELECT company, new_id, replace(spec, 'pool=0', tag), prompt FROM copies;
COMMIT;)sql",
                        kBacklog, kTags));
}

void add_backlog(test::Instance& instance) {
  const fs::path state = instance.directory() / "coordinator";
  instance.must({"submit", "--tag", "pool=0", "--", "true"});
  instance.coordinator().signal(SIGTERM);
  instance.coordinator().wait();
  copy_only_task(state / "trimus.db");
  ::sync();  // Or the first commits would pay for it.
  // The backlog alone is all that the default allows.
  replace_file(state / "coordinator.toml", fmt::format("limits.queued_tasks = {}\n", kBacklog + 1));
  const double milliseconds = milliseconds_of([&] { instance.start_coordinator(); });
  fmt::print(stderr, "With {} tasks queued, the coordinator starts in {:.1f} s and holds {:.0f} MiB.\n",
             kBacklog, milliseconds / 1000, memory_mib(instance.coordinator().pid(), "VmRSS"));
}

// A worker, and a task for it before each claim.
class Claimant {
 public:
  explicit Claimant(test::Instance& instance) : fleet_(instance, 1), worker_(fleet_.enrol()) {}

  // Microseconds until it has started.
  double claim() {
    Wire& wire = worker_.calls.value();
    ask(wire, fleet_.submit(sample_task()));
    const RunId run = RunId::generate();
    const std::string request = worker_.sync({}, {run});
    std::string_view reply;
    const double time = milliseconds_of([&] { reply = ask(wire, request); });
    if (count_starts(reply) != 1) throw std::runtime_error("no task started");
    ask(wire, worker_.sync({run}, {}));
    return 1000 * time;
  }

 private:
  SimulatedFleet fleet_;
  SimulatedWorker worker_;
};

Row compare(std::string what, Claimant& behind, Claimant& alone) {
  const std::vector<double> times =
      medians_in_turns(kRounds, {{kSamplesPerRound, [&] { return behind.claim(); }},
                                 {kSamplesPerRound, [&] { return alone.claim(); }}});
  return {.what = std::move(what),
          .unit = "µs",
          .trimus = times.at(0),
          .peer = {"an empty queue", times.at(1)},
          .reach = Reach::at_most_times,
          .bound = 2};
}

std::vector<Row> measure() {
  test::Instance full;
  add_backlog(full);
  test::Instance empty;
  Claimant behind(full);
  Claimant alone(empty);
  return {compare("A start behind 1,000,000 tasks", behind, alone)};
}

}  // namespace
}  // namespace trimus::bench

int main() { return trimus::bench::print_rows(trimus::bench::measure); }
