#pragma once

#include <set>

#include "coordinator/store/sql.h"
#include "shared/model/ids.h"

// The record of who changed what.
namespace trimus::coordinator {

// Every admin of `companies` reads all of it, so it holds no secret and names no other company.
struct Change {
  std::string action;             // OBJECT.VERB, as docs/reference/topics/operations.md lists them.
  std::string target;             // The object's name, or its id if it has none.
  std::set<CompanyId> companies;  // Whose it is. With none, only operators see the record.
  std::string detail;             // For people.
};

// As it was at the time: the record outlives it.
struct Actor {
  std::string role;  // A token's, "worker", "peer", or "host" for a command on the coordinator's machine.
  std::string id;    // A token's or a worker's.
  std::string name;
  std::string address;
};

// The account that runs this program, as USER@HOST.
Actor host_actor();

struct AuditRecord {
  std::int64_t seq = 0;  // Counts within the company that was asked for, if one was.
  Timestamp at;
  Actor actor;
  Change change;
};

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

// Deletes a bounded number. False once none is left.
bool delete_old_audit_records(Transaction& db, Timestamp cutoff);

}  // namespace trimus::coordinator
