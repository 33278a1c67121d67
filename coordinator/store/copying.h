#pragma once

#include "coordinator/store/sql.h"

// Moving a whole store between the engines.
namespace trimus::coordinator {

// One of the two is SQLite. Both have the newest schema, and `to` has a transaction and no instance. Returns
// how many rows it copied, and throws StoreError unless every table ends with as many as its original. It
// copies no blob.
std::int64_t copy_tables(Snapshot& from, Connection& to);

}  // namespace trimus::coordinator
