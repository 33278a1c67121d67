#pragma once

#include <variant>

#include "coordinator/store/tasks.h"
#include "shared/protocol/files.h"

// Uploaded workspaces, and the files that runs leave. A small file's bytes are a row, and a large one's are a
// blob.
namespace trimus::coordinator {

// A file up to this size that arrives in one part is committed together with its record.
inline constexpr std::size_t kSmallFileBytes = std::size_t{256} << 10U;

class Blobs;

struct RunFileName {
  RunId run;
  FileKind kind = FileKind::patch;
};

// Whose a file is: the token or peer that uploaded it, or the run that left it.
using FileOwner = std::variant<TokenId, RunFileName>;

struct StoredFile {
  CompanyId company;
  std::string id;
  std::optional<FileKind> kind;  // Unset for an upload.
  protocol::FileIdentity identity;
  std::uint64_t received = 0;
  bool complete = false;
  std::uint64_t files_changed = 0;  // Of a complete patch.
  bool in_blob = false;
};

// None of these finds a file that was discarded.
std::optional<StoredFile> find_upload(Snapshot& db, const CompanyId& company, const TokenId& sender,
                                      std::string_view sha256);
std::optional<StoredFile> find_run_file(Snapshot& db, const CompanyId& company, const RunFileName& name);
// Those that the task's workspace names.
std::vector<StoredFile> list_task_files(Snapshot& db, const CompanyId& company, const TaskId& task);
std::optional<StoredFile> find_task_file(Snapshot& db, const CompanyId& company, const TaskId& task,
                                         std::string_view sha256);
std::optional<StoredFile> find_project_layer(Snapshot& db, const CompanyId& company, const TokenId& sender,
                                             std::string_view project);
std::optional<StoredFile> find_file_by_id(Snapshot& db, const CompanyId& company, std::string_view id);
// The complete ones.
std::vector<StoredFile> list_run_files(Snapshot& db, const Run& run);

// An empty file.
StoredFile insert_file(Transaction& db, const CompanyId& company, const FileOwner& owner,
                       const protocol::FileIdentity& identity, Timestamp now);
// All of a small file's bytes. The caller saves the file.
void insert_file_bytes(Transaction& db, const StoredFile& file, std::string_view bytes);
// Saves the members that change, and counts as a use.
void update_file(Transaction& db, const StoredFile& file, Timestamp now);
// Hides it at once. Its bytes go later.
void discard_file(Transaction& db, const StoredFile& file);
// A bounded piece from `offset` on. Empty at the end, or if it has been deleted.
std::string read_file_piece(Snapshot& db, const StoredFile& file, std::uint64_t offset);
// The same, for a file that is in a blob.
std::string read_file_piece(Blobs& blobs, const StoredFile& file, std::uint64_t offset);

// An upload that was stored without its sender, and that no task has named, goes to the first who names it.
// Such an upload is deleted after a day, like any other.
std::optional<StoredFile> adopt_upload(Transaction& db, const CompanyId& company, const TokenId& sender,
                                       std::string_view sha256);
// Keeps the file for as long as the task is kept, and counts as a use.
void link_file(Transaction& db, const Task& task, const StoredFile& file);
// Makes a complete upload the sender's latest first layer for the project.
void set_project_layer(Transaction& db, const CompanyId& company, const TokenId& sender,
                       std::string_view project, std::string_view sha256);

// The rest is about the files of every company.

struct UnwantedFile {
  std::string id;
  bool is_discarded = false;
};

// A bounded number: files that were discarded, and those that no task names and that have lost their run or,
// if they are uploads or unfinished, are unused since `cutoff`.
std::vector<UnwantedFile> find_unwanted_files(Snapshot& db, Timestamp cutoff);
void discard_if_unwanted(Transaction& db, std::string_view id, Timestamp cutoff);
// Deletes at most `budget` of the rows that hold its bytes, and lowers that by as many. Returns whether none
// is left.
bool delete_file_chunks(Transaction& db, std::string_view id, std::int64_t& budget);
// For a discarded file whose bytes are gone.
void delete_file_record(Transaction& db, std::string_view id);
// Whatever its state.
bool has_file_record(Snapshot& db, std::string_view id);

// By id, the first complete file after `id` that is too large for a row, and still has bytes in rows.
std::optional<StoredFile> next_large_file_in_rows(Snapshot& db, std::string_view id);
void mark_file_in_blob(Transaction& db, const StoredFile& file);

std::vector<StoredFile> list_files_in_blobs(Snapshot& db);
void discard_unfinished_blobs(Transaction& db);

}  // namespace trimus::coordinator
