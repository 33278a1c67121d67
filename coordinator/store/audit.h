#pragma once

#include "coordinator/model/audit_record.h"
#include "coordinator/store/sql.h"

// The record of who changed what.
namespace trimus::coordinator {

// The account that runs this program, as USER@HOST.
Actor host_actor();

void insert_audit_record(Transaction& db, const Actor& actor, const Change& change, Timestamp now);

struct AuditFilter {
  std::optional<std::string> action;  // A whole one, or an OBJECT.
  std::optional<std::string> actor;   // A name, or the start of an id.
  std::optional<std::string> target;  // The same.
  std::optional<Timestamp> since;
  std::optional<Timestamp> until;
  std::optional<std::int64_t> before_seq;
  std::size_t limit = 100;
};

// Newest first. One company's records, which then name no other; or with none every record of the instance.
std::vector<AuditRecord> list_audit_records(Snapshot& db, const std::optional<CompanyId>& company,
                                            const AuditFilter& filter);
// In the order in which they were written.
std::vector<AuditRecord> load_whole_audit(Snapshot& db);

// Deletes a bounded number. False once none is left.
bool delete_old_audit_records(Transaction& db, Timestamp cutoff);

}  // namespace trimus::coordinator
