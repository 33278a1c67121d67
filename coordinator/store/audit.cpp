#include "coordinator/store/audit.h"

#include <fmt/core.h>
#include <pwd.h>
#include <unistd.h>

#include <array>

#include "coordinator/store/storage_use.h"
#include "shared/os/environment.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

constexpr std::size_t kShortestIdPrefix = 4;
constexpr int kIdDigits = 32;
// They follow a record's `seq`. Every released schema has them.
constexpr const char* kRecordColumns =
    ", recorded_at, actor_role, actor_id, actor_name, actor_address, action, target, detail ";

// Unlike LIKE, this gives no character of the prefix a meaning.
std::string starts_with(std::string_view column, const std::string& placeholder) {
  return fmt::format("SUBSTR({0}, 1, LENGTH({1})) = {1}", column, placeholder);
}

std::string names_or_starts_id(std::string_view name_column, std::string_view id_column,
                               const std::string& word, Parameters& parameters) {
  std::string is_name = fmt::format("{} = {}", name_column, parameters.add(word));
  if (word.size() < kShortestIdPrefix) return is_name;
  return fmt::format("({} OR (LENGTH({}) = {} AND {}))", is_name, id_column, kIdDigits,
                     starts_with(id_column, parameters.add(to_lower(word))));
}

std::string conditions_of(const AuditFilter& filter, Parameters& parameters) {
  std::string sql;
  if (filter.action) sql += " AND " + starts_with("action || '.'", parameters.add(*filter.action + "."));
  if (filter.actor) sql += " AND " + names_or_starts_id("actor_name", "actor_id", *filter.actor, parameters);
  if (filter.target) sql += " AND " + names_or_starts_id("target", "target", *filter.target, parameters);
  if (filter.since) sql += " AND recorded_at >= " + parameters.add(*filter.since);
  if (filter.until) sql += " AND recorded_at < " + parameters.add(*filter.until);
  return sql;
}

}  // namespace

template <>
AuditRecord Row::take() {
  return {.seq = take<std::int64_t>(),
          .at = take<Timestamp>(),
          .actor = {text(), text(), text(), text()},
          .change = {.action = text(), .target = text(), .detail = text()}};
}

Actor host_actor() {
  std::array<char, 4096> buffer{};
  passwd entry{};
  passwd* found = nullptr;
  ::getpwuid_r(::getuid(), &entry, buffer.data(), buffer.size(), &found);
  const std::string user = found != nullptr ? found->pw_name : std::to_string(::getuid());
  return {.role = "host", .name = printable(user + "@" + host_name())};
}

void insert_audit_record(Transaction& db, const Actor& actor, const Change& change, Timestamp now) {
  const std::int64_t record = db.number("SELECT COALESCE(MAX(seq), 0) + 1 FROM audit_records");
  db.execute(
      "INSERT INTO audit_records (seq, recorded_at, actor_role, actor_id, actor_name, actor_address, action, "
      "target, detail) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
      record, now, actor.role, actor.id, actor.name, actor.address, change.action, change.target,
      change.detail);
  for (const CompanyId& company : change.companies) {
    const std::int64_t seq =
        db.number("SELECT COALESCE(MAX(seq), 0) + 1 FROM audit_companies WHERE company = $1", company);
    db.execute("INSERT INTO audit_companies (company, seq, record) VALUES ($1, $2, $3)", company, seq,
               record);
    count_storage(db, company, kAuditHolder, kAuditRecordSize);
  }
}

std::vector<AuditRecord> list_audit_records(Snapshot& db, const std::optional<CompanyId>& company,
                                            const AuditFilter& filter) {
  Parameters parameters;
  const std::string seq = company ? "c.seq" : "r.seq";
  std::string sql = "SELECT " + seq + kRecordColumns;
  sql += company ? "FROM audit_companies c JOIN audit_records r ON r.seq = c.record WHERE c.company = " +
                       parameters.add(*company)
                 : "FROM audit_records r WHERE TRUE";
  sql += conditions_of(filter, parameters);
  if (filter.before_seq) sql += " AND " + seq + " < " + parameters.add(*filter.before_seq);
  sql += " ORDER BY " + seq + " DESC LIMIT " + parameters.add(filter.limit);
  std::vector<AuditRecord> records = db.list<AuditRecord>(sql, parameters);
  for (AuditRecord& record : records) {
    const std::vector<CompanyId> owners =
        company ? std::vector{*company}
                : db.list<CompanyId>("SELECT company FROM audit_companies WHERE record = $1", record.seq);
    record.change.companies.insert(owners.begin(), owners.end());
  }
  return records;
}

std::vector<AuditRecord> load_whole_audit(Snapshot& db) {
  std::vector<AuditRecord> records;
  for (Row& row : db.query(fmt::format("SELECT r.seq{}, c.company FROM audit_records r "
                                       "LEFT JOIN audit_companies c ON c.record = r.seq ORDER BY r.seq",
                                       kRecordColumns))) {
    auto record = row.take<AuditRecord>();
    if (records.empty() || records.back().seq != record.seq) records.push_back(std::move(record));
    if (const auto company = row.take_optional<CompanyId>()) records.back().change.companies.insert(*company);
  }
  return records;
}

bool delete_old_audit_records(Transaction& db, Timestamp cutoff) {
  const std::string old =
      "(SELECT seq FROM audit_records WHERE recorded_at < $1 ORDER BY recorded_at, seq LIMIT 1000)";
  for (const auto& [company, records] : db.list<CompanyId, std::int64_t>(
           "SELECT company, COUNT(*) FROM audit_companies WHERE record IN " + old + " GROUP BY company",
           cutoff))
    count_storage(db, company, kAuditHolder, -records * std::int64_t{kAuditRecordSize});
  return db.change("DELETE FROM audit_records WHERE seq IN " + old, cutoff) > 0;
}

}  // namespace trimus::coordinator
