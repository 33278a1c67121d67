#include "coordinator/backup/migration.h"

#include <fmt/core.h>

#include "coordinator/backup/blob_copying.h"
#include "coordinator/backup/restore.h"
#include "coordinator/store/copying.h"
#include "coordinator/store/migrations.h"
#include "coordinator/store/trust.h"

namespace trimus::coordinator {
namespace {

void require_no_instance(Snapshot& database, Snapshot& sqlite, const fs::path& file) {
  if (!find_authority(database)) return;
  if (first_authority_fingerprint(database) != first_authority_fingerprint(sqlite))
    throw InvalidInput("the database holds another instance; give an empty one");
  throw InvalidInput(
      fmt::format("the database holds this instance already. To use it, move {} away; to put that store in "
                  "its place, stop every coordinator and give an empty database",
                  file.string()));
}

void copy_instance(const fs::path& file, const Connect& database, const Actor& actor,
                   const StateDirectory& directory, Migrated& migrated) {
  const auto from = open_sqlite(file, Connection::Mode::write);
  const auto to = database(Connection::Mode::write);
  migrate(*from);
  migrate(*to);
  from->begin();
  to->begin();
  Snapshot sqlite(*from);
  Transaction db(*to);
  require_no_instance(db, sqlite, file);
  migrated.rows = copy_tables(sqlite, *to);
  for (const ListedBlob& stored : list_blobs(sqlite)) copy_blob(*blobs_of(*from), stored, *blobs_of(*to));
  migrated.inventory = record_new_store(db, actor, "instance.migrate", "from SQLite to PostgreSQL");
  // Beside a SQLite file the note means nothing, so it may come first.
  directory.note_store_is_in_postgres(db);
  to->run("COMMIT", {});
}

}  // namespace

Migrated migrate_to_postgres(const InstanceLocation& instance) {
  const auto& [directory, given_key, database_url] = instance;
  if (!database_url)
    throw InvalidInput(fmt::format("set {} to the PostgreSQL database to move into", kDatabaseVariable));
  const Connect database = database_at(*database_url);
  const fs::path file = directory / kStoreFile;
  if (!fs::exists(file))
    throw InvalidInput("there is no SQLite store in " + directory.string() +
                       ", so it has been moved already or is elsewhere; give the --dir that `serve` has");
  const Actor actor = host_actor();
  become_owner_of(directory);
  const StateDirectory locked(directory);
  const FoundKey found = require_key(directory, given_key);
  require_sealed_with(*open_sqlite(file, Connection::Mode::read), found, file.string());

  Migrated migrated{.old_store = directory / ("migrated-" + compact_timestamp(wall_now()) + ".db"),
                    .key_source = found.source};
  copy_instance(file, database, actor, locked, migrated);

  // Closing a store folds its WAL into it, unless a backup has it open.
  if (const fs::path wal = file.native() + "-wal"; fs::exists(wal))
    fs::rename(wal, migrated.old_store.native() + "-wal");
  fs::rename(file, migrated.old_store);
  fs::remove(DiskReserve(file).file());
  if (fs::exists(blob_directory_of(file)))
    fs::rename(blob_directory_of(file), blob_directory_of(migrated.old_store));
  sync_directory(directory);
  return migrated;
}

}  // namespace trimus::coordinator
