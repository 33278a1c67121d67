#include "coordinator/backup/restore.h"

#include <fmt/core.h>
#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include "coordinator/backup/scratch_directory.h"
#include "coordinator/store/blobs.h"
#include "coordinator/store/files.h"
#include "shared/base/invalid_input.h"
#include "shared/os/system_error.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

FoundKey key_for(const BackupReader& backup, const RestoreRequest& request) {
  const fs::path file = request.key_file.value_or(request.instance.directory / kKeyFile);
  auto found = find_key(file, request.key_file ? std::nullopt : request.instance.given_key);
  if (!found) {
    throw InvalidInput(fmt::format(
        "there is no {}, and a backup does not hold its key; give the old coordinator's {} with --key-file, "
        "or set {}",
        printable(file.native()), kKeyFile, kKeyVariable));
  }
  if (!backup.opens_with(found->key)) {
    throw InvalidInput(fmt::format("{} is not the key of {}; give the old coordinator's {} with --key-file",
                                   found->source, printable(request.file.native()), kKeyFile));
  }
  return std::move(*found);
}

void prepare_store(const fs::path& file, const RestoreRequest& request, const Actor& actor,
                   Restored& restored) {
  Store store(file);
  LaterHistory known =
      store.read([&](Snapshot& backup) { return LaterHistory(backup, restored.manifest.created_at); });
  restored.other_stores = store.read([&](Snapshot& backup) {
    return consult_other_stores(backup, request.instance.directory, request.instance.database_url, known);
  });
  restored.recovery = store.write([&](Transaction& db) {
    discard_unfinished_blobs(db);  // A backup lacks their bytes.
    return recover(db, known, restored.other_stores.current, request.unfinished, actor);
  });
}

bool holds_key(const fs::path& file, const EncryptionKey& key) {
  try {
    return EncryptionKey::parse(read_file(file)).hex() == key.hex();
  } catch (const InvalidInput&) {
    return false;
  }
}

// Hard links, which take the place of any blobs with the same ids.
void link_blobs(const fs::path& from_store, const fs::path& to_store) {
  const fs::path from = blob_directory_of(from_store);
  const fs::path to = blob_directory_of(to_store);
  if (!fs::exists(from)) return;
  make_private_directory(to);
  for (const std::string& id : blobs_in_directory(from)->list()) {
    // The old store is still in place, so its blob must not be absent for a moment.
    fs::remove(to / ".link");
    fs::create_hard_link(from / id, to / ".link");
    fs::rename(to / ".link", to / id);
  }
  sync_directory(to);
  sync_directory(to.parent_path());
}

// By links, so that the directory is never without a store: a start would take it for a new instance.
fs::path set_aside(const fs::path& directory) {
  fs::path aside = directory / ("replaced-" + compact_timestamp(wall_now()));
  make_private_directory(aside);
  const std::string store = kStoreFile;
  for (const std::string& name : {store, store + "-wal", std::string(kKeyFile)}) {
    if (fs::exists(directory / name)) fs::create_hard_link(directory / name, aside / name);
  }
  link_blobs(directory / store, aside / store);
  sync_directory(aside);
  sync_directory(directory);
  // SQLite would play the old store's WAL into the new one.
  fs::remove(directory / (store + "-wal"));
  fs::remove(directory / (store + "-shm"));
  sync_directory(directory);
  return aside;
}

}  // namespace

void become_owner_of(const fs::path& directory) {
  struct stat status{};
  if (::geteuid() != 0 || ::stat(directory.c_str(), &status) != 0 || status.st_uid == 0) return;
  checked(::setgroups(0, nullptr), "leave root's groups");
  checked(::setgid(status.st_gid), "take the group of", directory.native());
  checked(::setuid(status.st_uid), "become the owner of", directory.native());
}

BackupManifest check_backup(const RestoreRequest& request) {
  BackupReader backup(request.file);
  backup.verify(key_for(backup, request).key);
  return backup.manifest();
}

Restored restore(const RestoreRequest& request) {
  const fs::path& directory = request.instance.directory;
  BackupReader backup(request.file);
  const FoundKey found = key_for(backup, request);
  const Actor actor = host_actor();
  become_owner_of(directory);

  const StateDirectory locked(directory);
  const fs::path store = locked.store_file();
  const fs::path key_file = directory / kKeyFile;
  const bool has_store = fs::exists(store) || fs::exists(store.native() + "-wal");
  if (has_store && !request.replace) {
    throw InvalidInput(directory.string() +
                       " has a store already; add --replace to set it aside there, or give another --dir");
  }

  ScratchDirectory::sweep(directory);
  ScratchDirectory scratch(directory);
  const fs::path draft = scratch.path() / kStoreFile;
  Restored restored{.manifest = backup.manifest()};
  backup.extract(found.key, draft);
  prepare_store(draft, request, actor, restored);
  // Closing a store folds its WAL into it, unless that fails.
  if (fs::exists(draft.native() + "-wal"))
    throw StoreError("cannot finish writing the restored store; is the disk full?");

  scratch.ignore_signals();
  const bool has_other_key = fs::exists(key_file) && !holds_key(key_file, found.key);
  if (has_store || has_other_key || fs::exists(blob_directory_of(store)))
    restored.set_aside = set_aside(directory);
  // Blobs that only the old store knows are stray, and go at the next start.
  link_blobs(draft, store);
  fs::rename(draft, store);
  // Whoever keeps the key in the environment has chosen not to have it on this disk.
  if (found.source != kKeyVariable) {
    replace_file(key_file, found.key.hex() + "\n");
  } else if (has_other_key) {
    fs::remove(key_file);
  }
  sync_directory(directory);
  return restored;
}

}  // namespace trimus::coordinator
