#pragma once

#include "coordinator/backup/backup_file.h"
#include "coordinator/instance/state_directory.h"

namespace trimus::coordinator {

// Where an instance keeps its state, as `serve` would be told.
struct InstanceLocation {
  fs::path directory;
  std::optional<std::string> given_key;  // TRIMUS_ENCRYPTION_KEY. It wins over the directory's own.
  std::optional<std::string> database_url;
};

struct MadeBackup {
  fs::path file;
  BackupManifest manifest;
  std::string key_source;  // Where the key that opens it came from.
};

// Backs up the instance, whether or not it is running: from its SQLite file, or else from the database. If
// `target` is a directory, the file in it is named for the time. The file appears whole and verified or not
// at all, and replaces only an earlier backup. The store is first copied into `scratch_parent`, by default
// the instance's directory. Call it before any thread starts.
MadeBackup back_up(const InstanceLocation& instance, const fs::path& target,
                   const std::optional<fs::path>& scratch_parent);

// The key that `serve` would use there. These two throw InvalidInput.
FoundKey require_key(const fs::path& directory, const std::optional<std::string>& given_key);
void require_sealed_with(Connection& store, const FoundKey& found, std::string_view name);

// For a file's name: 20260131T120000.000Z.
std::string compact_timestamp(Timestamp time);

}  // namespace trimus::coordinator
