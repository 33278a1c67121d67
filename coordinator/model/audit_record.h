#pragma once

#include <set>

#include "shared/model/ids.h"
#include "shared/time/clock.h"

// Who changed what.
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

struct AuditRecord {
  std::int64_t seq = 0;  // Counts within the company that was asked for, if one was.
  Timestamp at;
  Actor actor;
  Change change;
};

}  // namespace trimus::coordinator
