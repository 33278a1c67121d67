#include "coordinator/store/files.h"

#include "shared/text/encoding.h"
#include "shared/text/units.h"

namespace trimus::coordinator {
namespace {

constexpr std::size_t kChunkBytes = 256 * kKiB;
constexpr int kChunksInOneDeletion = 32;

const std::string kSelectFiles =
    "SELECT company, id, kind, sha256, size, received, state, files_changed FROM files "
    "WHERE state <> 'discarded' AND company = $1 ";

const std::string kIsUnwanted =
    "(state = 'discarded' OR (kind <> 'upload' AND run_id IS NULL) OR (used_at < $1 AND "
    "(state = 'receiving' OR kind = 'upload') AND "
    "NOT EXISTS (SELECT 1 FROM task_uploads WHERE task_uploads.file_id = files.id)))";

std::optional<FileKind> kind_named(std::string_view kind) {
  if (kind == "upload") return std::nullopt;
  return parse_file_kind(kind);
}

}  // namespace

template <>
StoredFile Row::take() {
  return {.company = take<CompanyId>(),
          .id = text(),
          .kind = kind_named(text()),
          .identity = {text(), take<std::uint64_t>()},
          .received = take<std::uint64_t>(),
          .complete = text() == "complete",
          .files_changed = take<std::uint64_t>()};
}

std::optional<StoredFile> find_upload(Snapshot& db, const CompanyId& company, const TokenId& sender,
                                      std::string_view sha256) {
  return db.find<StoredFile>(kSelectFiles + "AND kind = 'upload' AND sender = $2 AND sha256 = $3", company,
                             sender, sha256);
}

std::optional<StoredFile> find_run_file(Snapshot& db, const CompanyId& company, const RunFileName& name) {
  return db.find<StoredFile>(kSelectFiles + "AND run_id = $2 AND kind = $3", company, name.run, name.kind);
}

std::optional<StoredFile> find_task_upload(Snapshot& db, const CompanyId& company, const TaskId& task) {
  return db.find<StoredFile>(
      kSelectFiles + "AND id = (SELECT file_id FROM task_uploads WHERE company = $1 AND task_id = $2)",
      company, task);
}

std::vector<StoredFile> list_run_files(Snapshot& db, const Run& run) {
  return db.list<StoredFile>(kSelectFiles + "AND run_id = $2 AND state = 'complete' ORDER BY kind DESC",
                             run.company, run.id);
}

StoredFile insert_file(Transaction& db, const CompanyId& company, const FileOwner& owner,
                       const protocol::FileIdentity& identity, Timestamp now) {
  StoredFile file{.company = company, .id = to_hex(random_bytes(16)), .identity = identity};
  std::optional<RunId> run;
  std::string sender;
  const auto* name = std::get_if<RunFileName>(&owner);
  if (name != nullptr) {
    file.kind = name->kind;
    run = name->run;
  } else {
    sender = std::get<TokenId>(owner).str();
  }
  db.execute(
      "INSERT INTO files (id, company, kind, run_id, sha256, size, received, state, files_changed, used_at, "
      "sender) VALUES ($1, $2, $3, $4, $5, $6, 0, 'receiving', 0, $7, $8)",
      file.id, company, name != nullptr ? to_string(name->kind) : "upload", run, identity.sha256,
      identity.size, now, sender);
  return file;
}

void append_to_file(Transaction& db, StoredFile& file, std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view chunk = bytes.substr(0, kChunkBytes);
    file.received += chunk.size();
    db.execute("INSERT INTO file_chunks (file_id, end_offset, company, data) VALUES ($1, $2, $3, $4)",
               file.id, file.received, file.company, Bytes{chunk});
    bytes.remove_prefix(chunk.size());
  }
}

void update_file(Transaction& db, const StoredFile& file, Timestamp now) {
  db.execute(
      "UPDATE files SET received = $3, state = $4, files_changed = $5, used_at = $6 "
      "WHERE company = $1 AND id = $2 AND state <> 'discarded'",
      file.company, file.id, file.received, std::string_view(file.complete ? "complete" : "receiving"),
      file.files_changed, now);
}

void discard_file(Transaction& db, const StoredFile& file) {
  db.execute("UPDATE files SET state = 'discarded' WHERE company = $1 AND id = $2", file.company, file.id);
}

std::string read_file_piece(Snapshot& db, const StoredFile& file, std::uint64_t offset) {
  Rows rows = db.query(
      "SELECT end_offset, data FROM file_chunks WHERE file_id = $1 AND company = $2 AND end_offset > $3 "
      "ORDER BY end_offset LIMIT 1",
      file.id, file.company, offset);
  if (rows.empty()) return {};
  const std::uint64_t wanted = rows.front().take<std::uint64_t>() - offset;
  std::string data = rows.front().text();
  if (wanted > data.size()) return {};
  data.erase(0, data.size() - wanted);
  return data;
}

std::optional<StoredFile> adopt_upload(Transaction& db, const CompanyId& company, const TokenId& sender,
                                       std::string_view sha256) {
  db.execute(
      "UPDATE files SET sender = $2 WHERE company = $1 AND sender = '' AND sha256 = $3 "
      "AND kind = 'upload' AND state <> 'discarded'",
      company, sender, sha256);
  return find_upload(db, company, sender, sha256);
}

void link_upload(Transaction& db, const Task& task, const StoredFile& upload) {
  db.execute("INSERT INTO task_uploads (company, task_id, file_id) VALUES ($1, $2, $3)", task.company,
             task.id, upload.id);
}

std::vector<std::string> find_unwanted_files(Snapshot& db, Timestamp cutoff) {
  return db.list<std::string>("SELECT id FROM files WHERE " + kIsUnwanted + " LIMIT 100", cutoff);
}

bool delete_unwanted_file(Transaction& db, std::string_view id, Timestamp cutoff) {
  if (db.change("UPDATE files SET state = 'discarded' WHERE id = $2 AND " + kIsUnwanted, cutoff, id) == 0)
    return false;
  const std::int64_t deleted = db.change(
      "DELETE FROM file_chunks WHERE file_id = $1 AND end_offset IN "
      "(SELECT end_offset FROM file_chunks WHERE file_id = $1 ORDER BY end_offset DESC LIMIT $2)",
      id, kChunksInOneDeletion);
  if (deleted == kChunksInOneDeletion) return true;
  db.execute("DELETE FROM files WHERE id = $1", id);
  return false;
}

}  // namespace trimus::coordinator
