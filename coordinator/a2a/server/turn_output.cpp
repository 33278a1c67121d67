#include "coordinator/a2a/server/turn_output.h"

#include <fmt/core.h>

#include "coordinator/a2a/server/disclosure.h"
#include "coordinator/a2a/server/turn_views.h"
#include "coordinator/model/refusals.h"
#include "coordinator/store/trust.h"
#include "shared/text/encoding.h"

namespace trimus::coordinator {
namespace {

// Its task, and its run if it has started.
std::pair<Task, std::optional<Run>> own_turn(Snapshot& db, const Caller& caller, const TaskId& id) {
  if (!find_turn(db, owner_of(caller), id)) throw not_found("this caller has no turn " + id.str());
  Task task = find_task(db, caller.company, id).value();
  auto run = find_attempt(db, task, task.attempts);
  return {std::move(task), std::move(run)};
}

}  // namespace

std::string hop_id(Snapshot& db, const CompanyId& company) {
  return sha256_hex(first_authority_fingerprint(db) + "/" + company.str()).substr(0, 32);
}

TurnLog read_turn_log(const Services& services, const Caller& caller, const TaskId& turn,
                      std::uint64_t offset) {
  return services.store.read([&](Snapshot& db) {
    // The caller may have been revoked while it waited.
    confirm_caller(db, caller);
    const auto [task, run] = own_turn(db, caller, turn);
    TurnLog log{.next_offset = offset};
    if (run) log.chunks = read_log_as_caller(db, *run, offset);
    if (!log.chunks.empty()) log.next_offset = log.chunks.back().end();
    log.complete = has_ended(task.status.state) && (!run || log.next_offset >= run->log.size);
    return log;
  });
}

StoredFile find_turn_file(const Services& services, const Caller& caller, const TaskId& turn, FileKind kind) {
  return services.store.read([&](Snapshot& db) {
    const auto run = own_turn(db, caller, turn).second;
    auto file = run ? find_run_file(db, caller.company, {run->id, kind}) : std::nullopt;
    if (!file || !file->complete)
      throw not_found(fmt::format("turn {} has no {}", turn.str(), to_string(kind)));
    return std::move(*file);
  });
}

}  // namespace trimus::coordinator
