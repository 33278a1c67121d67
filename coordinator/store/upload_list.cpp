#include "coordinator/store/upload_list.h"

namespace trimus::coordinator {

std::vector<ListedUpload> list_uploads(Snapshot& db, const CompanyId& company, const UploadFilter& filter) {
  const std::string naming = "FROM task_uploads WHERE task_uploads.file_id = files.id";
  Parameters parameters;
  std::string sql =
      "SELECT id, sha256, NULLIF(sender, ''), size, state, used_at, (SELECT COUNT(*) " + naming +
      ") FROM files WHERE kind = 'upload' AND state <> 'discarded' AND company = " + parameters.add(company);
  if (filter.sender) sql += " AND sender = " + parameters.add(*filter.sender);
  if (filter.sha256) sql += " AND sha256 = " + parameters.add(*filter.sha256);
  if (filter.only_unused) sql += " AND NOT EXISTS (SELECT 1 " + naming + ")";
  if (filter.after) sql += " AND sha256 || sender > " + parameters.add(*filter.after);
  sql += " ORDER BY sha256, sender LIMIT " + parameters.add(filter.limit);
  std::vector<ListedUpload> uploads;
  for (Row& row : db.query(sql, parameters)) {
    uploads.push_back({.id = row.text(),
                       .sha256 = row.text(),
                       .sender = row.take_optional<std::string>(),
                       .size = row.take<std::uint64_t>(),
                       .complete = row.text() == "complete",
                       .used_at = row.take<Timestamp>(),
                       .tasks = row.take<std::uint64_t>()});
  }
  return uploads;
}

}  // namespace trimus::coordinator
