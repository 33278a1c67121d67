#pragma once

#include "coordinator/backup/backup_file.h"
#include "coordinator/backup/other_stores.h"
#include "coordinator/store/recovery.h"

namespace trimus::coordinator {

struct RestoreRequest {
  fs::path file;
  fs::path directory;
  std::optional<fs::path> key_file;      // It wins over the next, and that over the directory's own.
  std::optional<std::string> given_key;  // TRIMUS_ENCRYPTION_KEY.
  bool replace = false;
  Unfinished unfinished = Unfinished::hold_back;
  std::optional<std::string> database_url;  // It is only read, as a replaced store is.
};

struct Restored {
  BackupManifest manifest;
  Inventory inventory;
  std::optional<fs::path> set_aside;  // The directory that holds what was replaced.
  OtherStores other_stores;
  std::vector<std::string> revocations;  // A line for each that was repeated.
  std::int64_t audit_records = 0;        // How many were carried over.
  SettledTasks tasks;
  bool awaits_migration = false;  // The instance was on PostgreSQL, and a restore makes a SQLite store.
};

// Reads the whole backup with the key that a restore would use, and changes nothing.
BackupManifest check_backup(const RestoreRequest& request);

// The directory has either its old store or the whole new one, and nothing in it is destroyed. Call it before
// any thread starts. Root becomes the directory's owner, for good.
Restored restore(const RestoreRequest& request);

// Files of root's would keep the service from starting, and root should not follow that account's links.
void become_owner_of(const fs::path& directory);

}  // namespace trimus::coordinator
