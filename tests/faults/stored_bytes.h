#pragma once

#include <filesystem>

#include "tests/faults/history.h"
#include "tests/support/postgres.h"

// Reads a store's records of files, and its blobs, with none of the product's code. No coordinator may be
// running.
namespace trimus::faults {

StoredBytes read_stored_bytes(const std::filesystem::path& state_directory);
StoredBytes read_stored_bytes(const test::Database& database);

}  // namespace trimus::faults
