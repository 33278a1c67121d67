#pragma once

#include <map>

#include "coordinator/store/audit.h"
#include "coordinator/store/sql.h"
#include "shared/model/outcome.h"

// What other stores of an instance know that its backup does not.
//
// No single store is enough. One that was itself restored from an older backup lacks whatever was made in
// between, so a missing row does not show a removal. The audit does, and every restore hands it on.
namespace trimus::coordinator {

// Why a restore ended a queued task although no store showed that it had run. A later restore may resume it.
inline constexpr std::string_view kMayHaveRun =
    "it was queued in a backup and may have run since, so the restore did not start it; retry it to run it";

struct LaterHistory {
  using Name = std::pair<std::string, std::string>;  // A company, and a name within it.

  struct WorkerRow {
    std::string key_fingerprint;
    std::string certificate;
    std::optional<Timestamp> revoked_at;
    std::string granted_tags;
  };
  struct SecretRow {
    Timestamp updated_at;
    std::string sealed_value;
    bool any_task = false;
    bool in_files = false;
    bool may_push = false;
  };
  struct DatedTexts {
    Timestamp updated_at;
    std::vector<std::string> texts;  // From each store that has a row of that time.
  };
  struct TaskRow {
    State state = State::queued;
    int attempts = 0;
    bool cancel_requested = false;
    bool run_is_reported = false;  // The run that was the latest in the backup.
    bool is_current = false;       // Its store was in use up to the restore.
  };

  Timestamp backup_time;
  Timestamp audit_start;  // The backup lacks earlier records because its retention had deleted them.
  std::map<std::string, Timestamp> revoked;            // Tokens and peers, by id.
  std::map<WorkerId, std::vector<WorkerRow>> workers;  // From each store.
  std::map<Name, SecretRow> secrets;                   // The newest of each.
  std::map<Name, DatedTexts> agents;                   // Their definitions.
  std::map<Name, DatedTexts> descriptions;             // Of published agents.
  std::map<Name, Timestamp> protected_tags;  // With the last time at which a store had the protection.
  std::map<std::pair<CompanyId, TaskId>, std::vector<TaskRow>>
      tasks;                         // The backup's unfinished ones, from each store.
  std::vector<AuditRecord> records;  // Those that the backup lacks, oldest first.
  // They stand in for records that a store's retention has deleted, and are never saved.
  std::vector<AuditRecord> inferred_records;

  LaterHistory(Snapshot& backup, Timestamp made_at);

  // Adds what `other` knows. It may be damaged, so each part is read by itself, and the first fault is
  // returned. It may have an older or a newer schema. `is_current` says that it was the one in use.
  std::optional<std::string> learn(Snapshot& backup, Snapshot& other, bool is_current);
};

// What the stores hold under `key`, which may be nothing.
template <class Map>
typename Map::mapped_type rows_of(const Map& known, const typename Map::key_type& key) {
  const auto found = known.find(key);
  return found == known.end() ? typename Map::mapped_type() : found->second;
}

}  // namespace trimus::coordinator
