#pragma once

#include "coordinator/store/later_history.h"
#include "shared/os/files.h"

namespace trimus::coordinator {

// The stores that a restore has consulted, by file or as "the database". Another instance's is in neither
// list.
struct OtherStores {
  std::vector<std::string> read;
  std::vector<std::string> unreadable;  // Wholly or in part.
  int current = 0;                      // How many of all those may have been in use up to now.
  bool knows_the_present = false;       // There is such a store, and each was read whole.
};

// Adds to `known` what every store in the directory knows: those that were replaced or migrated, and the
// current one. The same for the database, if there is one. None is changed, and a fault is only logged.
OtherStores consult_other_stores(Snapshot& backup, const fs::path& directory,
                                 const std::optional<std::string>& database_url, LaterHistory& known);

}  // namespace trimus::coordinator
