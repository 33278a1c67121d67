#pragma once

#include "coordinator/store/storage_use.h"
#include "shared/base/storage_codes.h"

// How much a company, and each of its A2A callers and peers, may store. A quota stops new tasks and uploads.
// What runs send may pass it by a quarter, so that work which has been done is kept.
namespace trimus::coordinator {

inline constexpr std::uint64_t kNoQuota = std::uint64_t{1} << 60U;

// As the operator has set them. One that is unset has its default.
struct QuotaSettings {
  std::optional<std::uint64_t> company;
  std::optional<std::uint64_t> caller;

  bool operator==(const QuotaSettings&) const = default;
};
QuotaSettings load_quota_settings(Snapshot& db, const CompanyId& company);
void save_quota_settings(Transaction& db, const CompanyId& company, const QuotaSettings& settings);
// A size, "none" or "default". Throws InvalidInput.
std::optional<std::uint64_t> parse_quota(std::string_view text);
// For an audit record's detail, which a restore reads again.
std::string describe_quota_settings(const QuotaSettings& settings);
QuotaSettings parse_quota_settings(std::string_view description);

struct CompanyStorage {
  std::uint64_t used = 0;
  std::uint64_t quota = 0;
  std::uint64_t caller_quota = 0;
  bool has_default_quota = true;
};
CompanyStorage company_storage(Snapshot& db, const CompanyId& company);

// Before `holder` stores a task, an upload, an agent or a secret. Throws a 429 past a quota, and a 503 if the
// disk has no room above its floor.
void require_room(Snapshot& db, const CompanyId& company, const TokenId& holder, std::uint64_t bytes);
// Before a run's file is begun. Past the room for runs it throws a 413, on which a sender drops the file. The
// 503 for a full disk makes it keep the file and try again.
void require_room_for_run_file(Snapshot& db, const CompanyId& company, const RunId& run, std::uint64_t bytes);
// Whether a run may store that much more. Logs leave half of the room for runs to results and files. Both
// throw the same 503, unless the task is being cancelled, which must not wait for room.
bool has_room_for_log(Snapshot& db, const Run& run, std::uint64_t bytes);
bool has_room_for_result(Snapshot& db, const Run& run, std::uint64_t bytes);
// The cause, if a run of the task could store none of its output, and so should not start.
std::optional<Failure> lack_of_room(Snapshot& db, const Task& task);
// Before a change that adds an audit record and takes nothing away. Throws a 429 once such records fill a
// quarter of the company's quota, since nobody can delete them.
void require_room_for_audit(Snapshot& db, const CompanyId& company);
// Throws the 503.
void require_disk_room(Snapshot& db, std::uint64_t bytes);

}  // namespace trimus::coordinator
