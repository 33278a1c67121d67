#pragma once

#include "coordinator/backup/backup.h"
#include "coordinator/backup/other_stores.h"
#include "coordinator/store/recovery.h"

namespace trimus::coordinator {

struct RestoreRequest {
  fs::path file;
  InstanceLocation instance;         // Its database is only read, as a replaced store is.
  std::optional<fs::path> key_file;  // It wins over the instance's key.
  bool replace = false;
  Unfinished unfinished = Unfinished::hold_back;
};

struct Restored {
  BackupManifest manifest;
  std::optional<fs::path> set_aside;  // The directory that holds what was replaced.
  OtherStores other_stores;
  Recovery recovery;
};

// Reads the whole backup with the key that a restore would use, and changes nothing.
BackupManifest check_backup(const RestoreRequest& request);

// The directory has either its old store or the whole new one, and nothing in it is destroyed. Call it before
// any thread starts. Root becomes the directory's owner, for good.
Restored restore(const RestoreRequest& request);

// Files of root's would keep the service from starting, and root should not follow that account's links.
void become_owner_of(const fs::path& directory);

}  // namespace trimus::coordinator
