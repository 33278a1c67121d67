#pragma once

#include <variant>

#include "coordinator/store/tasks.h"
#include "shared/protocol/files.h"

// Uploaded workspaces, and the files that runs leave. Their bytes are rows of a bounded size.
namespace trimus::coordinator {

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
};

// None of these finds a file that was discarded.
std::optional<StoredFile> find_upload(Snapshot& db, const CompanyId& company, const TokenId& sender,
                                      std::string_view sha256);
std::optional<StoredFile> find_run_file(Snapshot& db, const CompanyId& company, const RunFileName& name);
std::optional<StoredFile> find_task_upload(Snapshot& db, const CompanyId& company, const TaskId& task);
// The complete ones.
std::vector<StoredFile> list_run_files(Snapshot& db, const Run& run);

// An empty file.
StoredFile insert_file(Transaction& db, const CompanyId& company, const FileOwner& owner,
                       const protocol::FileIdentity& identity, Timestamp now);
// Adds bytes at the end. The caller saves the file.
void append_to_file(Transaction& db, StoredFile& file, std::string_view bytes);
// Saves the members that change, and counts as a use.
void update_file(Transaction& db, const StoredFile& file, Timestamp now);
// Hides it at once. Its bytes go later.
void discard_file(Transaction& db, const StoredFile& file);
// A bounded piece from `offset` on. Empty at the end, or if it has been deleted.
std::string read_file_piece(Snapshot& db, const StoredFile& file, std::uint64_t offset);

// An upload that was stored without its sender, and that no task has named, goes to the first who names it.
// Such an upload is deleted after a day, like any other.
std::optional<StoredFile> adopt_upload(Transaction& db, const CompanyId& company, const TokenId& sender,
                                       std::string_view sha256);
// Keeps the upload for as long as the task is kept.
void link_upload(Transaction& db, const Task& task, const StoredFile& upload);

// Of every company, a bounded number of ids: files that were discarded or whose run is gone, and, if unused
// since `cutoff`, unfinished files and uploads that no task names.
std::vector<std::string> find_unwanted_files(Snapshot& db, Timestamp cutoff);
// Deletes a bounded part of one, if it is still unwanted. Returns whether any of it is left to delete.
bool delete_unwanted_file(Transaction& db, std::string_view id, Timestamp cutoff);

}  // namespace trimus::coordinator
