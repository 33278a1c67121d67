#include "coordinator/store/postgres/pooler.h"

namespace trimus::coordinator::postgres {
namespace {

// Other clients of the pool may hide the sharing for a moment.
constexpr int kRounds = 3;

[[noreturn]] void give_up_on_session() {
  throw StoreAway(
      "it takes the login, and then does not answer; if it is behind a pooler such as PgBouncer, raise the "
      "pool's size");
}

std::int64_t serving_process(Pipeline& pipeline) {
  return pipeline.run_unprepared("SELECT pg_backend_pid()", give_up_on_session)
      .rows.at(0)
      .take<std::int64_t>();
}

// A pooler tells its mode only to its administrator, so this goes by what it does. One that takes its
// sessions in turn gives `ours` another. One that prefers the last used gives ours to another connection.
bool shares_sessions(Pipeline& ours, const std::function<Pipeline()>& open_another) {
  // Some poolers stop sharing a session once it has a setting, and that will do.
  ours.run_unprepared("SET trimus.wants_session = on", give_up_on_session);
  const std::int64_t process = serving_process(ours);
  try {
    Pipeline other = open_another();
    for (int round = 0; round < kRounds; ++round) {
      if (serving_process(ours) != process || serving_process(other) == process) return true;
    }
  } catch (const StoreAway&) {
    // Ignored: a pool that has no session left for the other is keeping ours for us.
  }
  return serving_process(ours) != process;
}

}  // namespace

void require_own_session(Pipeline& fresh, const std::function<Pipeline()>& open_another) {
  if (serving_process(fresh) == fresh.announced_process()) return;
  if (shares_sessions(fresh, open_another)) {
    throw StoreError(
        "DATABASE_URL leads to a pooler, such as PgBouncer, in transaction or statement mode, where LISTEN "
        "and a session's settings do not work; set pool_mode = session for this database, or connect to "
        "PostgreSQL directly");
  }
  // The pooler may not have cleared what the session's last client prepared.
  fresh.run_unprepared("DISCARD ALL", give_up_on_session);
}

}  // namespace trimus::coordinator::postgres
