#include "coordinator/store/dispatch_journal.h"

namespace trimus::coordinator {
namespace {

const std::string kEntryColumns =
    "company, dispatcher, run_id, task_company, task_id, attempt, started_at, state";
const std::string kByKey = " WHERE company = $1 AND dispatcher = $2 AND run_id = $3";

}  // namespace

template <>
JournalEntry Row::take() {
  return {.key = {take<CompanyId>(), take<WorkerId>(), take<RunId>()},
          .offer = {take<CompanyId>(), take<TaskId>(), take<int>()},
          .started_at = take<Timestamp>(),
          .state = text()};
}

void save_journal_entry(Transaction& db, const JournalEntry& entry) {
  const auto& [key, offer, started_at, state] = entry;
  db.execute("INSERT INTO dispatch_journal (" + kEntryColumns +
                 ") VALUES ($1, $2, $3, $4, $5, $6, $7, $8) "
                 "ON CONFLICT (company, dispatcher, run_id) DO UPDATE SET started_at = $7, state = $8",
             key.company, key.dispatcher, key.run, offer.company, offer.task, offer.attempt, started_at,
             state);
}

void close_journal_entry(Transaction& db, const JournalKey& key, Timestamp now) {
  db.execute("DELETE FROM dispatch_journal" + kByKey + " AND state = ''", key.company, key.dispatcher,
             key.run);
  db.execute("UPDATE dispatch_journal SET closed_at = $4" + kByKey, key.company, key.dispatcher, key.run,
             now);
}

std::vector<JournalEntry> list_open_journal_entries(Snapshot& db, const CompanyId& company,
                                                    const WorkerId& dispatcher) {
  return db.list<JournalEntry>(
      "SELECT " + kEntryColumns +
          " FROM dispatch_journal WHERE company = $1 AND dispatcher = $2 AND closed_at IS NULL",
      company, dispatcher);
}

std::string find_journal_state(Snapshot& db, const JournalKey& key) {
  return db
      .find<std::string>("SELECT state FROM dispatch_journal" + kByKey, key.company, key.dispatcher, key.run)
      .value_or("");
}

void delete_journal(Transaction& db, const CompanyId& company, const WorkerId& dispatcher) {
  db.execute("DELETE FROM dispatch_journal WHERE company = $1 AND dispatcher = $2", company, dispatcher);
}

bool delete_closed_journal_entries(Transaction& db, Timestamp cutoff) {
  return db.change(
             "DELETE FROM dispatch_journal WHERE (company, dispatcher, run_id) IN "
             "(SELECT company, dispatcher, run_id FROM dispatch_journal WHERE closed_at < $1 LIMIT 1000)",
             cutoff) > 0;
}

}  // namespace trimus::coordinator
