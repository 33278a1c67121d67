#include "tests/console/backlog.h"

#include <SQLiteCpp/Database.h>
#include <fmt/core.h>

#include <csignal>

namespace trimus::test {

void add_backlog(Instance& instance) {
  instance.must({"run", "--", "true"});
  instance.coordinator().signal(SIGTERM);
  instance.coordinator().wait();
  // Running them all would take many minutes.
  SQLite::Database(instance.directory() / "coordinator/trimus.db", SQLite::OPEN_READWRITE)
      .exec(fmt::format(R"sql(
PRAGMA cache_size = -200000;
BEGIN;
CREATE TEMP TABLE copies AS
  WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {0})
  SELECT tasks.* FROM tasks, numbers;
UPDATE copies SET
  id = lower(hex(randomblob(length(id) / 2))), seq = seq + rowid, idempotency_key = NULL,
  summary = printf('job %06d.', rowid), created_at = created_at - ({0} - rowid) * {1},
  started_at = started_at - ({0} - rowid) * {1}, ended_at = ended_at - ({0} - rowid) * {1};
INSERT INTO tasks SELECT * FROM copies;
COMMIT;)sql",
                        kBacklogTasks, 23 * 3'600'000 / kBacklogTasks));
  instance.start_coordinator();
}

std::string run_with_huge_log(const Instance& instance) {
  std::string task =
      instance.submit_script(fmt::format("echo the first' 'line; yes 'compiling one more file of a very "
                                         "large project, with a line of usual width' "
                                         "| head -c {}; echo; echo the last' 'line",
                                         kHugeLogBytes));
  const Json ended = instance.await_end(task);
  if (ended.at("state") != "succeeded" || ended.at("runs").at(0).at("log_size") < kHugeLogBytes)
    throw std::runtime_error("the log was not written in full: " + to_text(ended));
  return task;
}

}  // namespace trimus::test
