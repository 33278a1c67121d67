#pragma once

#include "coordinator/model/task.h"
#include "coordinator/store/sql.h"
#include "shared/text/units.h"

// How much each company has stored, and for whom. The write that adds or deletes a thing also changes the
// count, so it holds for every coordinator, and reading it costs no scan.
namespace trimus::coordinator {

// What is counted beside a thing's own bytes, for its rows and their indexes.
inline constexpr std::uint64_t kTaskOverhead = 2 * kKiB;  // With its first run.
inline constexpr std::uint64_t kRunOverhead = kKiB;
inline constexpr std::uint64_t kLogChunkOverhead = 128;
inline constexpr std::uint64_t kDenialOverhead = 512;
inline constexpr std::uint64_t kFileOverhead = 16 * kKiB;  // As much as ext4 has for each inode.
inline constexpr std::uint64_t kAuditRecordSize = kKiB;    // With the token or rule that it tells of.

// A holder is the id of a token or a peer, or one of these.
inline constexpr std::string_view kSettingsHolder = "settings";  // Agents and secrets.
inline constexpr std::string_view kAuditHolder = "audit";

// A negative number gives bytes back.
void count_storage(Transaction& db, const CompanyId& company, std::string_view holder, std::int64_t bytes);

std::uint64_t stored_size(const Task& task, const TaskContent& content);
// For whatever is deleted with the task, but its files. Its submitter holds it.
void count_for_task(Transaction& db, const CompanyId& company, const TaskId& task, std::uint64_t bytes);
// A file counts whole from its first byte until its last is deleted, against its sender or the submitter of
// its run's task.
void count_file(Transaction& db, std::string_view file_id);
// Each comes just before the row is deleted.
void uncount_task(Transaction& db, const Task& task);
void uncount_file(Transaction& db, std::string_view file_id);
// After a change to the company's agents or secrets.
void recount_settings(Transaction& db, const CompanyId& company);

// Of all companies, less the bytes of files that have yet to arrive.
std::uint64_t total_storage_use(Snapshot& db);

struct HolderUse {
  std::string holder;
  std::string name;  // Of a token or a peer.
  std::string role;  // A token's, or "peer". Empty for any other holder.
  std::uint64_t bytes = 0;
};
// Both give the largest first.
std::vector<HolderUse> list_holders(Snapshot& db, const CompanyId& company,
                                    const std::optional<TokenId>& only, std::size_t limit);
// With the files that their runs left. It reads all the company's tasks, or all of one submitter.
std::vector<std::tuple<TaskId, std::uint64_t>> list_largest_tasks(Snapshot& db, const CompanyId& company,
                                                                  const std::optional<TokenId>& submitter,
                                                                  std::size_t limit);

}  // namespace trimus::coordinator
