#include "coordinator/store/files.h"

#include "coordinator/store/blobs.h"
#include "coordinator/store/storage_use.h"
#include "shared/text/encoding.h"
#include "shared/text/units.h"

namespace trimus::coordinator {
namespace {

constexpr std::uint64_t kBlobPieceBytes = 256 * kKiB;

const std::string kSelectEveryFile =
    "SELECT company, id, kind, sha256, size, received, state, files_changed, in_blob FROM files "
    "WHERE state <> 'discarded' ";
const std::string kSelectFiles = kSelectEveryFile + "AND company = $1 ";

const std::string kSelectTaskFiles =
    kSelectFiles + "AND id IN (SELECT file_id FROM task_uploads WHERE company = $1 AND task_id = $2) ";

const std::string kIsUnwanted =
    "(state = 'discarded' OR (((kind <> 'upload' AND run_id IS NULL) OR "
    "(used_at < $1 AND (state = 'receiving' OR kind = 'upload'))) AND "
    "NOT EXISTS (SELECT 1 FROM task_uploads WHERE task_uploads.file_id = files.id)))";

std::optional<FileKind> kind_named(std::string_view kind) {
  if (kind == "upload") return std::nullopt;
  return parse_file_kind(kind);
}

std::string read_file_chunk(Snapshot& db, const StoredFile& file, std::uint64_t offset) {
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

}  // namespace

template <>
StoredFile Row::take() {
  return {.company = take<CompanyId>(),
          .id = text(),
          .kind = kind_named(text()),
          .identity = {text(), take<std::uint64_t>()},
          .received = take<std::uint64_t>(),
          .complete = text() == "complete",
          .files_changed = take<std::uint64_t>(),
          .in_blob = take<bool>()};
}

std::optional<StoredFile> find_upload(Snapshot& db, const CompanyId& company, const TokenId& sender,
                                      std::string_view sha256) {
  return db.find<StoredFile>(kSelectFiles + "AND kind = 'upload' AND sender = $2 AND sha256 = $3", company,
                             sender, sha256);
}

std::optional<StoredFile> find_run_file(Snapshot& db, const CompanyId& company, const RunFileName& name) {
  return db.find<StoredFile>(kSelectFiles + "AND run_id = $2 AND kind = $3", company, name.run, name.kind);
}

std::vector<StoredFile> list_task_files(Snapshot& db, const CompanyId& company, const TaskId& task) {
  return db.list<StoredFile>(kSelectTaskFiles, company, task);
}

std::optional<StoredFile> find_task_file(Snapshot& db, const CompanyId& company, const TaskId& task,
                                         std::string_view sha256) {
  return db.find<StoredFile>(kSelectTaskFiles + "AND sha256 = $3", company, task, sha256);
}

std::optional<StoredFile> find_project_layer(Snapshot& db, const CompanyId& company, const TokenId& sender,
                                             std::string_view project) {
  return db.find<StoredFile>(kSelectFiles + "AND sender = $2 AND project = $3", company, sender, project);
}

std::optional<StoredFile> find_file_by_id(Snapshot& db, const CompanyId& company, std::string_view id) {
  return db.find<StoredFile>(kSelectFiles + "AND id = $2", company, id);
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
  count_file(db, file.id);
  return file;
}

void insert_file_bytes(Transaction& db, const StoredFile& file, std::string_view bytes) {
  if (bytes.empty()) return;
  db.execute("INSERT INTO file_chunks (file_id, end_offset, company, data) VALUES ($1, $2, $3, $4)", file.id,
             bytes.size(), file.company, Bytes{bytes});
}

void update_file(Transaction& db, const StoredFile& file, Timestamp now) {
  db.execute(
      "UPDATE files SET received = $3, state = $4, files_changed = $5, used_at = $6, in_blob = $7 "
      "WHERE company = $1 AND id = $2 AND state <> 'discarded'",
      file.company, file.id, file.received, std::string_view(file.complete ? "complete" : "receiving"),
      file.files_changed, now, file.in_blob);
}

void discard_file(Transaction& db, const StoredFile& file) {
  db.execute("UPDATE files SET state = 'discarded' WHERE company = $1 AND id = $2", file.company, file.id);
}

std::string read_file_piece(Snapshot& db, const StoredFile& file, std::uint64_t offset) {
  if (offset >= file.received) return {};
  if (!file.in_blob) {
    if (std::string piece = read_file_chunk(db, file, offset); !piece.empty()) return piece;
  }
  // It may also have moved there since its record was read.
  return read_file_piece(*blobs_of(db.connection()), file, offset);
}

std::string read_file_piece(Blobs& blobs, const StoredFile& file, std::uint64_t offset) {
  if (offset >= file.received) return {};
  return blobs.read(file.id, offset, std::min(kBlobPieceBytes, file.received - offset));
}

std::optional<StoredFile> adopt_upload(Transaction& db, const CompanyId& company, const TokenId& sender,
                                       std::string_view sha256) {
  db.execute(
      "UPDATE files SET sender = $2 WHERE company = $1 AND sender = '' AND sha256 = $3 "
      "AND kind = 'upload' AND state <> 'discarded'",
      company, sender, sha256);
  return find_upload(db, company, sender, sha256);
}

void link_file(Transaction& db, const Task& task, const StoredFile& file) {
  db.execute(
      "INSERT INTO task_uploads (company, task_id, file_id) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
      task.company, task.id, file.id);
  db.execute("UPDATE files SET used_at = $2 WHERE id = $1", file.id, task.created_at);
}

void set_project_layer(Transaction& db, const CompanyId& company, const TokenId& sender,
                       std::string_view project, std::string_view sha256) {
  db.execute("UPDATE files SET project = NULL WHERE company = $1 AND sender = $2 AND project = $3", company,
             sender, project);
  db.execute(
      "UPDATE files SET project = $3 WHERE company = $1 AND sender = $2 AND sha256 = $4 AND kind = 'upload' "
      "AND state <> 'discarded'",
      company, sender, project, sha256);
}

template <>
UnwantedFile Row::take() {
  return {.id = text(), .is_discarded = text() == "discarded"};
}

std::vector<UnwantedFile> find_unwanted_files(Snapshot& db, Timestamp cutoff) {
  return db.list<UnwantedFile>("SELECT id, state FROM files WHERE " + kIsUnwanted + " LIMIT 100", cutoff);
}

void discard_if_unwanted(Transaction& db, std::string_view id, Timestamp cutoff) {
  db.execute("UPDATE files SET state = 'discarded' WHERE id = $2 AND " + kIsUnwanted, cutoff, id);
}

bool delete_file_chunks(Transaction& db, std::string_view id, std::int64_t& budget) {
  if (budget == 0) return false;
  budget -= db.change(
      "DELETE FROM file_chunks WHERE file_id = $1 AND end_offset IN "
      "(SELECT end_offset FROM file_chunks WHERE file_id = $1 ORDER BY end_offset DESC LIMIT $2)",
      id, budget);
  return budget > 0;
}

void delete_file_record(Transaction& db, std::string_view id) {
  uncount_file(db, id);
  db.execute("DELETE FROM files WHERE id = $1", id);
}

bool has_file_record(Snapshot& db, std::string_view id) {
  return db.number("SELECT COUNT(*) FROM files WHERE id = $1", id) > 0;
}

std::optional<StoredFile> next_large_file_in_rows(Snapshot& db, std::string_view id) {
  return db.find<StoredFile>(
      kSelectEveryFile +
          "AND state = 'complete' AND id > $1 AND size > $2 AND "
          "EXISTS (SELECT 1 FROM file_chunks WHERE file_id = files.id) ORDER BY id LIMIT 1",
      id, kSmallFileBytes);
}

void mark_file_in_blob(Transaction& db, const StoredFile& file) {
  db.execute("UPDATE files SET in_blob = 1 WHERE company = $1 AND id = $2", file.company, file.id);
}

std::vector<StoredFile> list_files_in_blobs(Snapshot& db) {
  return db.list<StoredFile>(kSelectEveryFile + "AND in_blob = 1 ORDER BY id");
}

void discard_unfinished_blobs(Transaction& db) {
  db.execute("UPDATE files SET state = 'discarded' WHERE state = 'receiving' AND in_blob = 1");
}

}  // namespace trimus::coordinator
