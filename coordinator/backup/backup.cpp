#include "coordinator/backup/backup.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <grp.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>

#include "coordinator/backup/blob_copying.h"
#include "coordinator/backup/scratch_directory.h"
#include "coordinator/store/copying.h"
#include "coordinator/store/migrations.h"
#include "shared/base/invalid_input.h"
#include "shared/base/version.h"
#include "shared/log/log.h"
#include "shared/os/system_error.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::coordinator {
namespace {

constexpr std::uintmax_t kRoomForTheStore = 64 * kMiB;

fs::path choose_file(const fs::path& target, Timestamp now) {
  if (target.empty() || target == "-") throw InvalidInput("name the backup's file, or a directory for it");
  if (fs::is_directory(target))
    return fs::canonical(target) / ("trimus-" + compact_timestamp(now) + ".backup");
  if (fs::exists(target) && !looks_like_backup(target))
    throw InvalidInput(printable(target.native()) + " exists and is not a backup; choose another name");
  // A link to an earlier backup is followed, not replaced.
  fs::path file = fs::weakly_canonical(fs::absolute(target));
  if (!fs::is_directory(file.parent_path()))
    throw InvalidInput("there is no directory " + printable(file.parent_path().native()) + "; make it first");
  return file;
}

// For a while, root works as the service's account: that one must be able to sweep up, and root should not
// follow its links.
class ActingAsOwner {
 public:
  explicit ActingAsOwner(const fs::path& file) {
    struct stat status{};
    if (user_ != 0 || ::stat(file.c_str(), &status) != 0 || status.st_uid == 0) return;
    checked(::setgroups(0, nullptr), "leave root's groups");
    checked(::setegid(status.st_gid), "take the group of", file.native());
    checked(::seteuid(status.st_uid), "become the owner of", file.native());
  }
  ActingAsOwner(const ActingAsOwner&) = delete;
  ActingAsOwner& operator=(const ActingAsOwner&) = delete;
  ~ActingAsOwner() {
    if (::seteuid(user_) != 0 || ::setegid(group_) != 0)
      log::warn("cannot return to the account that started the backup");
  }

 private:
  const uid_t user_ = ::geteuid();
  const gid_t group_ = ::getegid();
};

// The same for this thread alone, and only in opening files. So a signal can still remove a draft that is
// root's.
class OpeningAsOwner {
 public:
  explicit OpeningAsOwner(const fs::path& file) {
    struct stat status{};
    checked(::stat(file.c_str(), &status), "examine", file.native());
    if (::geteuid() != 0) return;
    ::setfsgid(status.st_gid);
    ::setfsuid(status.st_uid);
  }
  OpeningAsOwner(const OpeningAsOwner&) = delete;
  OpeningAsOwner& operator=(const OpeningAsOwner&) = delete;
  ~OpeningAsOwner() {
    ::setfsuid(::geteuid());
    ::setfsgid(::getegid());
  }
};

// The copy must not fill the disk under a running store.
void require_room(const fs::path& store) {
  std::error_code absent;
  const std::uintmax_t wal = fs::file_size(store.native() + "-wal", absent);
  const std::uintmax_t needed = fs::file_size(store) + (absent ? 0 : wal) + kRoomForTheStore;
  if (fs::space(store).available >= needed) return;
  throw InvalidInput(fmt::format(
      "a backup needs {} MiB free in {}, for a copy of the store; make room, or give --scratch-dir",
      needed / kMiB + 1, store.parent_path().string()));
}

// `from` is left in the transaction, which also sees the blobs as they were.
void copy_postgres(Connection& from, const FoundKey& found, const fs::path& copy) {
  from.begin();
  Snapshot db(from);
  if (!has_schema(db))
    throw InvalidInput(
        fmt::format("the database holds no instance; set {} as it is set for `serve`", kDatabaseVariable));
  if (known_schema_version(db) < newest_schema_version())
    throw InvalidInput(
        "the database is of an older Trimus; back it up with that version, or upgrade a coordinator");
  require_sealed_with(from, found, "the database");
  const auto to = open_sqlite(copy, Connection::Mode::write);
  migrate(*to);
  to->begin();
  copy_tables(db, *to);
  to->run("COMMIT", {});
}

struct StoreCopy {
  UniqueFd file;
  std::vector<ListedBlob> in_blobs;  // The complete ones. The sender of any other starts again.
};

// The copy is in the clear, so it has no name by the time that this returns.
StoreCopy copy_store(const std::function<void(const fs::path&)>& make_copy, const fs::path& parent,
                     BackupManifest& manifest) {
  const ScratchDirectory scratch(parent);
  const fs::path copy = scratch.path() / kStoreFile;
  make_copy(copy);
  // Closing a store folds its WAL into it, unless that fails.
  if (fs::exists(copy.native() + "-wal"))
    throw StoreError("cannot finish the copy of the store; is the disk full?");
  std::vector<ListedBlob> in_blobs;
  {
    const auto connection = open_sqlite(copy, Connection::Mode::read);
    Snapshot db(*connection);
    manifest.schema = known_schema_version(db);
    if (manifest.schema >= first_schema_version_with_blobs()) in_blobs = list_blobs(db);
  }
  std::erase_if(in_blobs, [](const ListedBlob& blob) { return !blob.file.complete; });
  manifest.blob_bytes = backed_up_size(in_blobs);
  manifest.store_bytes = fs::file_size(copy);
  return {open_file(copy, O_RDONLY), std::move(in_blobs)};
}

}  // namespace

FoundKey require_key(const fs::path& directory, const std::optional<std::string>& given_key) {
  if (auto found = find_key(directory / kKeyFile, given_key)) return std::move(*found);
  throw InvalidInput(fmt::format("there is no {}; set {} as it is set for `serve`",
                                 (directory / kKeyFile).string(), kKeyVariable));
}

void require_sealed_with(Connection& store, const FoundKey& found, std::string_view name) {
  Snapshot db(store);
  if (is_sealed_with(db, found.key)) return;
  throw InvalidInput(fmt::format("{} is not the key that {} was sealed with; give the one that `serve` has",
                                 found.source, name));
}

MadeBackup back_up(const InstanceLocation& instance, const fs::path& target,
                   const std::optional<fs::path>& scratch_parent) {
  const fs::path& directory = instance.directory;
  const fs::path store = directory / kStoreFile;
  const bool is_sqlite = fs::exists(store);
  if (!is_sqlite && !(instance.database_url && (scratch_parent || fs::exists(directory)))) {
    throw InvalidInput(
        fmt::format("there is no store in {}; give the --dir that `serve` has, and its {} if it has one",
                    directory.string(), kDatabaseVariable));
  }
  // A backup under another key would restore a store that nothing can open.
  const FoundKey found = require_key(directory, instance.given_key);
  if (is_sqlite) require_sealed_with(*open_sqlite(store, Connection::Mode::read), found, store.string());
  std::optional<BlobHold> hold;
  std::unique_ptr<Connection> database;
  const auto make_copy = [&](const fs::path& copy) {
    if (is_sqlite) {
      hold.emplace(blob_directory_of(store));
      return copy_sqlite(store, copy);
    }
    database = database_at(instance.database_url.value())(Connection::Mode::read);
    copy_postgres(*database, found, copy);
  };

  BackupManifest manifest{.created_at = wall_now(), .version = std::string(version())};
  const fs::path file = choose_file(target, manifest.created_at);
  const StoreCopy copy = [&] {
    if (scratch_parent) return copy_store(make_copy, *scratch_parent, manifest);
    const ActingAsOwner owner(is_sqlite ? store : directory);
    ScratchDirectory::sweep(directory);
    if (is_sqlite) require_room(store);
    return copy_store(make_copy, directory, manifest);
  }();

  ScratchDirectory scratch(file.parent_path());
  const fs::path draft = scratch.path() / "backup";
  write_backup(draft, manifest, copy.file, found.key, [&](SealedWriter& sealed) {
    std::optional<OpeningAsOwner> owner;
    if (is_sqlite) owner.emplace(store);
    const auto blobs = is_sqlite ? blobs_in_directory(blob_directory_of(store)) : blobs_of(*database);
    for (const ListedBlob& stored : copy.in_blobs) back_up_blob(*blobs, stored, sealed);
  });
  hold.reset();
  database.reset();
  BackupReader(draft).verify(found.key);

  scratch.ignore_signals();
  fs::rename(draft, file);
  sync_directory(file.parent_path());
  return {file, manifest, found.source};
}

std::string compact_timestamp(Timestamp time) {
  std::string text = format_timestamp(time);
  std::erase_if(text, [](char c) { return c == '-' || c == ':'; });
  return text;
}

}  // namespace trimus::coordinator
