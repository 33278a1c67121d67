#pragma once

#include "coordinator/backup/backup.h"
#include "coordinator/backup/migration.h"
#include "coordinator/backup/restore.h"

// What `backup`, `restore` and `migrate` print: data on stdout, and advice on stderr.
namespace trimus::coordinator {

void report_backup(const MadeBackup& backup, bool json);
void report_check(const BackupManifest& manifest, bool json);
void report_restore(const Restored& restored, bool json);
void report_migration(const Migrated& migrated, bool json);

}  // namespace trimus::coordinator
