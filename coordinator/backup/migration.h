#pragma once

#include "coordinator/instance/state_directory.h"
#include "coordinator/store/recovery.h"

namespace trimus::coordinator {

struct Migrated {
  std::int64_t rows = 0;
  Inventory inventory;
  fs::path old_store;  // Where the SQLite file is now.
  std::string key_source;
};

// Moves the stopped instance in `directory` into a database that holds none, in one transaction. Call it
// before any thread starts. Root becomes the directory's owner, for good.
Migrated migrate_to_postgres(const fs::path& directory, const std::optional<std::string>& given_key,
                             const std::optional<std::string>& database_url);

}  // namespace trimus::coordinator
