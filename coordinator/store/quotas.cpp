#include "coordinator/store/quotas.h"

#include <fmt/core.h>

#include <bit>

#include "coordinator/model/refusals.h"
#include "coordinator/store/tasks.h"

namespace trimus::coordinator {
namespace {

constexpr std::uint64_t kQuotaOnUnseenDisk = 20 * kGiB;
constexpr std::uint64_t kLargestQuota = kMiB * kGiB;
constexpr std::uint64_t kCallersInQuota = 4;
constexpr std::uint64_t kLeastRoomForAudit = kMiB;

// How far each kind of thing may fill a quota.
enum class Eighths : std::uint64_t { new_work = 8, logs = 9, results = 10 };

// An equal part of `room` for each company, and one more part for the next company. A part also has to hold
// what runs add past the quota.
std::uint64_t quota_within(std::uint64_t room, std::uint64_t companies) {
  const std::uint64_t exact = room / (companies + 1) / static_cast<std::uint64_t>(Eighths::results) * 8;
  // Rounded, so that it does not move with every write to the disk.
  const std::uint64_t step = std::max<std::uint64_t>(std::bit_floor(exact) / 16, 1);
  return exact / step * step;
}

struct Account {
  QuotaSettings settings;
  std::uint64_t company_use = 0;
  std::uint64_t holder_use = 0;
  bool is_caller = false;
  std::uint64_t companies = 0;

  std::uint64_t caller_quota(std::uint64_t company_quota) const {
    return settings.caller.value_or(company_quota == kNoQuota ? kNoQuota : company_quota / kCallersInQuota);
  }
};

// A peer has no token.
Account load_account(Snapshot& db, const CompanyId& company, std::string_view holder) {
  Rows rows = db.query(
      "SELECT storage_quota, caller_storage_quota, "
      "COALESCE((SELECT bytes FROM storage_use WHERE company = $1 AND holder = ''), 0), "
      "COALESCE((SELECT bytes FROM storage_use WHERE company = $1 AND holder = $2), 0), "
      "COALESCE((SELECT role FROM tokens WHERE id = $2), 'caller'), (SELECT COUNT(*) FROM companies) "
      "FROM companies WHERE id = $1",
      company, holder);
  Row& row = rows.at(0);
  return {.settings = {row.take_optional<std::uint64_t>(), row.take_optional<std::uint64_t>()},
          .company_use = row.take<std::uint64_t>(),
          .holder_use = row.take<std::uint64_t>(),
          .is_caller = row.text() == "caller",
          .companies = row.take<std::uint64_t>()};
}

// What companies have stored is part of the room, so that one's use does not lower another's quota.
std::uint64_t quota_of(Snapshot& db, const Account& account, Eighths most = Eighths::new_work) {
  if (account.settings.company) return *account.settings.company;
  const auto disk = db.disk_space();
  if (!disk) return kQuotaOnUnseenDisk;
  DiskSpace if_empty{disk->total, disk->total};
  // With no neighbour to protect, runs lose nothing because another program has filled the disk for a while.
  if (account.companies > 1 || most == Eighths::new_work)
    if_empty.free = std::min(disk->total, disk->free + total_storage_use(db));
  return quota_within(if_empty.above_floor(), account.companies);
}

struct Shortage {
  bool is_callers = false;  // And not its company's.
  std::uint64_t used = 0;
  std::uint64_t quota = 0;
};

std::optional<Shortage> shortage_under(std::uint64_t quota, const Account& account, std::uint64_t bytes,
                                       Eighths most) {
  const auto passes = [&](std::uint64_t used, std::uint64_t limit) {
    return used + bytes > limit / 8 * static_cast<std::uint64_t>(most);
  };
  if (const std::uint64_t own = account.caller_quota(quota);
      account.is_caller && passes(account.holder_use, own))
    return Shortage{true, account.holder_use, own};
  if (passes(account.company_use, quota)) return Shortage{false, account.company_use, quota};
  return std::nullopt;
}

std::optional<Shortage> shortage_of(Snapshot& db, const Account& account, std::uint64_t bytes, Eighths most) {
  // The free room alone gives a quota that is no higher, and spares most requests a sum over the companies.
  if (const auto disk = account.settings.company ? std::nullopt : db.disk_space()) {
    if (!shortage_under(quota_within(disk->above_floor(), account.companies), account, bytes, most))
      return std::nullopt;
  }
  return shortage_under(quota_of(db, account, most), account, bytes, most);
}

// A caller is told nothing of its company's figures, and has no way to delete.
std::string explain(const Shortage& shortage, const Account& account, const CompanyId& company) {
  const std::string figures =
      fmt::format("stores {}, and its quota is {}", format_size(shortage.used), format_size(shortage.quota));
  if (shortage.is_callers) {
    return fmt::format(
        "this caller {}. The agent's admin can free room with `trimus delete` and `trimus upload remove`, "
        "and "
        "its operator can raise the quota with `trimus company update --caller-storage`",
        figures);
  }
  if (account.is_caller) return "the agent's storage is full. Its admin can free room; see `trimus storage`";
  return fmt::format(
      "the company {0} {1}{2}. See `trimus storage`, and free room with `trimus delete ID` and `trimus "
      "upload "
      "remove --unused`, or ask the operator for `trimus company update {0} --storage SIZE`",
      company.str(), figures, account.settings.company ? "" : ", the default for the coordinator's disk");
}

std::string no_room_for(std::uint64_t bytes) { return "no room for " + format_size(bytes) + " more: "; }

bool has_disk_room(Snapshot& db, std::uint64_t bytes) {
  const auto disk = db.disk_space();
  return !disk || disk->above_floor() > bytes;
}

// A row is in the WAL before it is in the store, and for a time in both.
std::uint64_t room_to_write(std::uint64_t bytes) { return bytes + std::min(bytes, 16 * kMiB); }

bool has_room_for_run(Snapshot& db, const Run& run, std::uint64_t bytes, Eighths most) {
  const Task task = existing_task(db, run.company, run.task);
  if (task.cancel_requested && !has_disk_room(db, room_to_write(bytes))) return false;
  require_disk_room(db, bytes);
  return !shortage_of(db, load_account(db, run.company, task.submitted_by.str()), bytes, most);
}

std::string quota_text(const std::optional<std::uint64_t>& quota) {
  if (!quota) return "default";
  return quota == kNoQuota ? "none" : std::to_string(*quota);
}

}  // namespace

QuotaSettings load_quota_settings(Snapshot& db, const CompanyId& company) {
  return load_account(db, company, "").settings;
}

void save_quota_settings(Transaction& db, const CompanyId& company, const QuotaSettings& settings) {
  db.execute("UPDATE companies SET storage_quota = $2, caller_storage_quota = $3 WHERE id = $1", company,
             settings.company, settings.caller);
}

std::optional<std::uint64_t> parse_quota(std::string_view text) {
  const std::string word = to_lower(trim(text));
  if (word == "default") return std::nullopt;
  if (word == "none") return kNoQuota;
  const auto size = try_parse(parse_size, word);
  if (size && *size <= kLargestQuota) return size;
  throw InvalidInput("must be a size such as 50g, at most 1048576g, or the word none or default");
}

std::string describe_quota_settings(const QuotaSettings& settings) {
  return fmt::format("storage {}, caller_storage {}", quota_text(settings.company),
                     quota_text(settings.caller));
}

QuotaSettings parse_quota_settings(std::string_view description) {
  const auto value_in = [](std::string_view part) { return parse_quota(part.substr(part.rfind(' ') + 1)); };
  return {value_in(description.substr(0, description.find(','))), value_in(description)};
}

CompanyStorage company_storage(Snapshot& db, const CompanyId& company) {
  const Account account = load_account(db, company, "");
  const std::uint64_t quota = quota_of(db, account);
  return {account.company_use, quota, account.caller_quota(quota), !account.settings.company};
}

void require_disk_room(Snapshot& db, std::uint64_t bytes) {
  if (has_disk_room(db, room_to_write(bytes))) return;
  throw unavailable(
      "the coordinator's disk is full, so nothing was changed; try again once its operator has made room, or "
      "`trimus delete` has");
}

// A full disk comes first, since it also lowers the default quota, and passes.
void require_room(Snapshot& db, const CompanyId& company, const TokenId& holder, std::uint64_t bytes) {
  require_disk_room(db, 0);
  const Account account = load_account(db, company, holder.str());
  if (const auto shortage = shortage_of(db, account, bytes, Eighths::new_work))
    throw http::Error(429, kStorageFull, no_room_for(bytes) + explain(*shortage, account, company));
  require_disk_room(db, bytes);
}

void require_room_for_run_file(Snapshot& db, const CompanyId& company, const RunId& run,
                               std::uint64_t bytes) {
  const auto owner = find_run(db, company, run);
  if (!owner) throw http::Error(404, protocol::code::kUnknownRun, "there is no run " + run.str());
  const Task task = existing_task(db, company, owner->task);
  if (task.cancel_requested && !has_disk_room(db, room_to_write(bytes)))
    throw http::Error(413, kStorageFull, no_room_for(bytes) + "the coordinator's disk is full");
  require_disk_room(db, 0);
  const Account account = load_account(db, company, task.submitted_by.str());
  if (const auto shortage = shortage_of(db, account, bytes, Eighths::results))
    throw http::Error(413, kStorageFull, no_room_for(bytes) + explain(*shortage, account, company));
  require_disk_room(db, bytes);
}

bool has_room_for_log(Snapshot& db, const Run& run, std::uint64_t bytes) {
  return has_room_for_run(db, run, bytes, Eighths::logs);
}

bool has_room_for_result(Snapshot& db, const Run& run, std::uint64_t bytes) {
  return has_room_for_run(db, run, bytes, Eighths::results);
}

std::optional<Failure> lack_of_room(Snapshot& db, const Task& task) {
  // On a full disk a run may go ahead: its worker keeps the output until there is room.
  if (!has_disk_room(db, 0)) return std::nullopt;
  const Account account = load_account(db, task.company, task.submitted_by.str());
  const auto shortage = shortage_of(db, account, kFileOverhead, Eighths::logs);
  if (!shortage) return std::nullopt;
  return Failure{kStorageFull, "it was not started, since there is no room for its output: " +
                                   explain(*shortage, account, task.company)};
}

void require_room_for_audit(Snapshot& db, const CompanyId& company) {
  const Account account = load_account(db, company, kAuditHolder);
  if (account.holder_use < kLeastRoomForAudit || account.holder_use < quota_of(db, account) / 4) return;
  throw http::Error(
      429, kStorageFull,
      fmt::format("the audit records of the company {0} take {1}, which is a quarter of its quota; "
                  "ask the operator for `trimus company update {0} --storage SIZE`",
                  company.str(), format_size(account.holder_use)));
}

}  // namespace trimus::coordinator
