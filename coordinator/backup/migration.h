#pragma once

#include "coordinator/backup/backup.h"
#include "coordinator/store/recovery.h"

namespace trimus::coordinator {

struct Migrated {
  std::int64_t rows = 0;
  Inventory inventory;
  fs::path old_store;  // Where the SQLite file is now.
  std::string key_source;
};

// Moves the stopped instance into its database, which holds none, in one transaction. Call it
// before any thread starts. Root becomes the directory's owner, for good.
Migrated migrate_to_postgres(const InstanceLocation& instance);

}  // namespace trimus::coordinator
