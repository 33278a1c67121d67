#include "coordinator/store/leases.h"

#include <fmt/core.h>

namespace trimus::coordinator {
namespace {

// With the database's clock in place of {}.
std::string timed(const Snapshot& db, fmt::format_string<const char* const&> sql) {
  return fmt::format(sql, db.engine().now);
}

}  // namespace

void save_lease(Transaction& db, const WorkerId& worker, const RunId& run, std::chrono::milliseconds length) {
  if (!db.engine().is_shared) return;
  db.execute(timed(db, "UPDATE runs SET lease_ends_at = {} + $3 WHERE id = $1 AND worker_id = $2"), run,
             worker, length);
}

std::optional<std::chrono::milliseconds> time_past_lease(Snapshot& db, const Run& run) {
  if (!db.engine().is_shared) return std::nullopt;
  return db.find<std::chrono::milliseconds>(
      timed(db, "SELECT {} - lease_ends_at FROM runs WHERE id = $1 AND lease_ends_at IS NOT NULL"), run.id);
}

void insert_coordinator(Transaction& db, const CoordinatorId& id, std::string_view url,
                        std::chrono::milliseconds lease) {
  db.execute(
      timed(db, "INSERT INTO coordinators (id, url, dispatches, lease_ends_at) VALUES ($1, $2, 0, {} + $3)"),
      id, url, lease);
}

bool renew_coordinator(Transaction& db, const CoordinatorId& id, std::chrono::milliseconds lease) {
  return db.change(timed(db, "UPDATE coordinators SET lease_ends_at = {} + $2 WHERE id = $1"), id, lease) > 0;
}

void delete_coordinator(Transaction& db, const CoordinatorId& id) {
  db.execute("DELETE FROM coordinators WHERE id = $1", id);
}

void delete_lapsed_coordinators(Transaction& db) {
  db.execute(timed(db, "DELETE FROM coordinators WHERE lease_ends_at < {}"));
}

std::vector<std::string> list_coordinator_urls(Snapshot& db) {
  return db.list<std::string>(
      timed(db, "SELECT DISTINCT url FROM coordinators WHERE lease_ends_at >= {} ORDER BY url"));
}

void offer_to_dispatch(Transaction& db, const CoordinatorId& id) {
  db.execute(
      "UPDATE coordinators SET dispatches = 1 WHERE id = $1 "
      "AND NOT EXISTS (SELECT 1 FROM coordinators WHERE dispatches = 1)",
      id);
}

bool may_dispatch(Snapshot& db, const CoordinatorId& id) {
  return !db.engine().is_shared ||
         db.number("SELECT COUNT(*) FROM coordinators WHERE id = $1 AND dispatches = 1", id) > 0;
}

void require_dispatch_duty(Snapshot& db, const CoordinatorId& id) {
  if (!may_dispatch(db, id)) throw std::runtime_error("another coordinator has taken over the dispatchers");
}

}  // namespace trimus::coordinator
