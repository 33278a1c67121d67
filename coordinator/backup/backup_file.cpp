#include "coordinator/backup/backup_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "coordinator/backup/blob_copying.h"
#include "coordinator/store/migrations.h"
#include "shared/base/invalid_input.h"
#include "shared/json/field.h"
#include "shared/os/system_error.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::coordinator {
namespace {

constexpr std::string_view kMark = "trimus-backup ";
constexpr std::int64_t kFormat = 1;
constexpr std::size_t kLongestLine = 4096;
constexpr std::string_view kKeyCheckPurpose = "backup key check";

}  // namespace

Json BackupManifest::to_json() const {
  return {{"created_at", format_timestamp(created_at)},
          {"version", version},
          {"schema", schema},
          {"store_bytes", store_bytes},
          {"blob_bytes", blob_bytes}};
}

void write_backup(const fs::path& file, const BackupManifest& manifest, const UniqueFd& store,
                  const EncryptionKey& key, const std::function<void(SealedWriter&)>& write_blobs) {
  Json fields = manifest.to_json();
  fields["key_check"] = to_hex(key.seal("", kKeyCheckPurpose));
  const std::string heading = fmt::format("{}{}\n{}\n", kMark, kFormat, to_text(fields));
  const std::string hash = sha256_hex(heading);
  const UniqueFd out = open_file(file, O_WRONLY | O_CREAT | O_EXCL, 0600);
  write_to(out, heading + hash + "\n", "the backup");
  SealedWriter sealed(out, key, hash);
  for (std::string piece; !(piece = read_bytes(store, kMiB)).empty();) sealed.write(piece);
  if (write_blobs) write_blobs(sealed);
  sealed.flush();
  checked(::fsync(out.get()), "sync", file.native());
}

bool looks_like_backup(const fs::path& file) {
  return fs::is_regular_file(file) && read_bytes(open_file(file, O_RDONLY), kMark.size()) == kMark;
}

BackupReader::BackupReader(fs::path file) : path_(std::move(file)), file_(open_file(path_, O_RDONLY)) {
  if (fs::is_directory(path_) || read_bytes(file_, kMark.size()) != kMark) {
    throw InvalidInput(printable(path_.native()) +
                       " is not a backup; give a file that `trimus-coordinator backup` wrote");
  }
  const std::string format = read_line();
  if (format != std::to_string(kFormat)) {
    if (format.empty() || format.find_first_not_of("0123456789") != format.npos)
      refuse_damage("its first line was changed");
    throw InvalidInput(
        fmt::format("{} has backup format {}, and this coordinator knows only {}; use a newer Trimus",
                    printable(path_.native()), format, kFormat));
  }
  const std::string text = read_line();
  heading_hash_ = read_line();
  if (heading_hash_ != sha256_hex(fmt::format("{}{}\n{}\n", kMark, format, text)))
    refuse_damage("its manifest was changed");
  read_manifest(text);
  if (manifest_.schema > newest_schema_version()) {
    throw InvalidInput(fmt::format(
        "{} has schema version {}, and this coordinator knows only up to {}; use Trimus {} or newer",
        printable(path_.native()), manifest_.schema, newest_schema_version(), printable(manifest_.version)));
  }
}

bool BackupReader::opens_with(const EncryptionKey& key) const {
  return key.unseal(key_check_, kKeyCheckPurpose).has_value();
}

void BackupReader::verify(const EncryptionKey& key) {
  read_pieces(key, [](SealedReader& sealed) {
    while (!sealed.is_at_end()) sealed.read(kMiB);
  });
}

void BackupReader::extract(const EncryptionKey& key, const fs::path& store) {
  const UniqueFd out = open_file(store, O_WRONLY | O_CREAT | O_EXCL, 0600);
  read_pieces(key, [&](SealedReader& sealed) {
    for (std::uint64_t left = manifest_.store_bytes; left > 0;) {
      const std::string_view piece = sealed.read(left);
      write_to(out, piece, "the restored store");
      left -= piece.size();
    }
    restore_blobs(sealed, *blobs_in_directory(blob_directory_of(store)));
  });
  checked(::fsync(out.get()), "sync", store.native());
}

// A byte at a time, so that the descriptor stays at the end of the line even if it is a pipe's.
std::string BackupReader::read_line() {
  std::string line;
  for (std::string byte = read_bytes(file_, 1); byte != "\n"; byte = read_bytes(file_, 1)) {
    if (byte.empty()) refuse_damage("it is cut short");
    if (line.size() == kLongestLine) refuse_damage("its manifest was changed");
    line += byte;
  }
  return line;
}

void BackupReader::read_manifest(const std::string& text) {
  try {
    const Json json = parse_json(text);
    const Field fields(json);
    manifest_ = {.created_at = fields.at("created_at").timestamp(),
                 .version = fields.at("version").text(),
                 .schema = fields.at("schema").count(),
                 .store_bytes = fields.at("store_bytes").count()};
    if (const auto blob_bytes = fields.find("blob_bytes")) manifest_.blob_bytes = blob_bytes->count();
    key_check_ = from_hex(fields.at("key_check").text());
  } catch (const InvalidInput& error) {
    refuse_damage(std::string("its manifest: ") + error.what());
  }
  // With no piece, nothing would vouch for the manifest.
  if (manifest_.store_bytes == 0) refuse_damage("it holds no store");
}

void BackupReader::read_pieces(const EncryptionKey& key, const std::function<void(SealedReader&)>& read) {
  SealedReader sealed(file_, key, heading_hash_, manifest_.size(),
                      [this](std::string_view fault) { refuse_damage(fault); });
  read(sealed);
  if (!read_bytes(file_, 1).empty()) refuse_damage("something follows its end");
}

void BackupReader::refuse_damage(std::string_view fault) const {
  throw InvalidInput(fmt::format("{} is damaged: {}; copy it here again, or use another backup",
                                 printable(path_.native()), fault));
}

}  // namespace trimus::coordinator
