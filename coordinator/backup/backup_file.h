#pragma once

#include <cstdint>
#include <string>

#include "coordinator/backup/sealed_stream.h"
#include "shared/json/json.h"
#include "shared/os/files.h"
#include "shared/time/clock.h"

// A backup is three lines of text, and then a copy of the store and its blobs, in sealed pieces:
//
//   trimus-backup 1       the format
//   {...}                 the manifest, with `key_check`, which only the right key unseals
//   HEX                   the SHA-256 of those two lines, which tells damage from a wrong key
//
// That hash is the label of the pieces. A program that knows nothing of blobs refuses a backup with some by
// its schema.
namespace trimus::coordinator {

struct BackupManifest {
  Timestamp created_at;  // It holds all that was acknowledged before this.
  std::string version;   // Of the program that made it.
  std::uint64_t schema = 0;
  std::uint64_t store_bytes = 0;
  std::uint64_t blob_bytes = 0;

  std::uint64_t size() const { return store_bytes + blob_bytes; }
  Json to_json() const;
};

// `store`, and what `write_blobs` writes, must have the sizes that the manifest gives. The new file is 0600,
// and on disk when this returns.
void write_backup(const fs::path& file, const BackupManifest& manifest, const UniqueFd& store,
                  const EncryptionKey& key, const std::function<void(SealedWriter&)>& write_blobs = {});

// By its first word alone.
bool looks_like_backup(const fs::path& file);

// Refusals are InvalidInput, and name the file.
class BackupReader {
 public:
  // Refuses what is not a backup, a damaged heading, and a format or schema newer than this program's.
  explicit BackupReader(fs::path file);

  const BackupManifest& manifest() const { return manifest_; }
  bool opens_with(const EncryptionKey& key) const;

  // Call one of these, once. Both check every byte; `extract` also writes the store to a new file, with its
  // blobs beside it.
  void verify(const EncryptionKey& key);
  void extract(const EncryptionKey& key, const fs::path& store);

 private:
  std::string read_line();
  void read_manifest(const std::string& text);
  // `read` must take all of them.
  void read_pieces(const EncryptionKey& key, const std::function<void(SealedReader&)>& read);
  [[noreturn]] void refuse_damage(std::string_view fault) const;

  fs::path path_;
  UniqueFd file_;
  BackupManifest manifest_;
  std::string key_check_;
  std::string heading_hash_;
};

}  // namespace trimus::coordinator
