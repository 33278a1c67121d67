#pragma once

#include "coordinator/store/sql.h"

namespace trimus::coordinator {

// Applies the migrations that the database lacks, all or none. Throws StoreError if it has later ones.
void migrate(Connection& connection);

bool has_schema(Snapshot& db);
// How many migrations a database has had, and how many this program knows.
std::size_t schema_version(Snapshot& db);
std::size_t newest_schema_version();
std::size_t first_schema_version_with_blobs();
// The same as schema_version. Throws StoreError if it is greater than the newest.
std::size_t known_schema_version(Snapshot& db);

}  // namespace trimus::coordinator
