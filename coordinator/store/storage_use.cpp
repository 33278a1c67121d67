#include "coordinator/store/storage_use.h"

namespace trimus::coordinator {
namespace {

void add_file_use(Transaction& db, std::string_view file_id, std::int64_t sign) {
  for (const auto& [company, payer, size] : db.list<CompanyId, std::string, std::uint64_t>(
           "SELECT company, payer, size FROM files WHERE id = $1", file_id))
    count_storage(db, company, payer, sign * static_cast<std::int64_t>(size + kFileOverhead));
}

}  // namespace

// The holder '' is the whole company.
void count_storage(Transaction& db, const CompanyId& company, std::string_view holder, std::int64_t bytes) {
  db.execute(
      "INSERT INTO storage_use (company, holder, bytes) VALUES ($1, '', $3), ($1, $2, $3) "
      "ON CONFLICT (company, holder) DO UPDATE SET bytes = storage_use.bytes + excluded.bytes",
      company, holder, bytes);
}

std::uint64_t stored_size(const Task& task, const TaskContent& content) {
  return kTaskOverhead + content.spec.size() + content.prompt.size() + task.requirements.size();
}

void count_for_task(Transaction& db, const CompanyId& company, const TaskId& task, std::uint64_t bytes) {
  if (bytes == 0) return;
  db.execute("UPDATE tasks SET stored_bytes = stored_bytes + $3 WHERE company = $1 AND id = $2", company,
             task, bytes);
  db.execute(
      "UPDATE storage_use SET bytes = bytes + $3 WHERE company = $1 "
      "AND holder IN ('', (SELECT submitted_by FROM tasks WHERE company = $1 AND id = $2))",
      company, task, bytes);
}

void count_file(Transaction& db, std::string_view file_id) {
  // The run may be deleted before its file.
  db.execute(
      "UPDATE files SET payer = COALESCE(NULLIF(sender, ''), (SELECT tasks.submitted_by FROM runs "
      "JOIN tasks ON tasks.company = runs.company AND tasks.id = runs.task_id "
      "WHERE runs.id = files.run_id), payer) WHERE id = $1",
      file_id);
  add_file_use(db, file_id, 1);
}

void uncount_task(Transaction& db, const Task& task) {
  db.execute(
      "UPDATE storage_use SET bytes = bytes - "
      "COALESCE((SELECT stored_bytes FROM tasks WHERE company = $1 AND id = $2), 0) "
      "WHERE company = $1 AND holder IN ('', $3)",
      task.company, task.id, task.submitted_by);
}

void uncount_file(Transaction& db, std::string_view file_id) { add_file_use(db, file_id, -1); }

void recount_settings(Transaction& db, const CompanyId& company) {
  const std::int64_t growth = db.number(
      "SELECT CAST(COALESCE((SELECT SUM(LENGTH(definition)) FROM agents WHERE company = $1), 0) + "
      "COALESCE((SELECT SUM(LENGTH(sealed_value)) FROM secrets WHERE company = $1), 0) - "
      "COALESCE((SELECT bytes FROM storage_use WHERE company = $1 AND holder = $2), 0) AS BIGINT)",
      company, kSettingsHolder);
  count_storage(db, company, kSettingsHolder, growth);
}

std::uint64_t total_storage_use(Snapshot& db) {
  const std::int64_t bytes = db.number(
      "SELECT CAST(COALESCE((SELECT SUM(bytes) FROM storage_use "
      "WHERE company IN (SELECT id FROM companies) AND holder = ''), 0) - "
      "COALESCE((SELECT SUM(size - received) FROM files WHERE state = 'receiving'), 0) AS BIGINT)");
  return static_cast<std::uint64_t>(std::max<std::int64_t>(bytes, 0));
}

std::vector<HolderUse> list_holders(Snapshot& db, const CompanyId& company,
                                    const std::optional<TokenId>& only, std::size_t limit) {
  std::vector<HolderUse> holders;
  for (Row& row :
       db.query("SELECT holder, COALESCE(tokens.name, peers.name, ''), "
                "COALESCE(tokens.role, CASE WHEN peers.id IS NULL THEN '' ELSE 'peer' END), bytes FROM "
                "storage_use "
                "LEFT JOIN tokens ON tokens.id = holder LEFT JOIN peers ON peers.id = holder "
                "WHERE storage_use.company = $1 AND holder <> '' AND holder = COALESCE($3, holder) "
                "AND bytes > 0 ORDER BY bytes DESC, holder LIMIT $2",
                company, limit, only))
    holders.push_back({row.text(), row.text(), row.text(), row.take<std::uint64_t>()});
  return holders;
}

std::vector<std::tuple<TaskId, std::uint64_t>> list_largest_tasks(Snapshot& db, const CompanyId& company,
                                                                  const std::optional<TokenId>& submitter,
                                                                  std::size_t limit) {
  return db.list<TaskId, std::uint64_t>(
      "SELECT id, stored_bytes + CAST(COALESCE((SELECT SUM(size + $2) FROM runs "
      "JOIN files ON files.run_id = runs.id WHERE runs.company = $1 AND runs.task_id = tasks.id), 0) AS "
      "BIGINT) "
      "FROM tasks WHERE company = $1 AND submitted_by = COALESCE($4, submitted_by) ORDER BY 2 DESC, seq "
      "LIMIT $3",
      company, kFileOverhead, limit, submitter);
}

}  // namespace trimus::coordinator
