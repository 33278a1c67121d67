#include "coordinator/tasks/room.h"

#include <nlohmann/json.hpp>

#include "coordinator/store/logs.h"
#include "shared/model/omission_list.h"

namespace trimus::coordinator {
namespace {

// Of a log, and again of a result. So most reports cost no look at the quota.
constexpr std::uint64_t kAlwaysStored = 16 * kKiB;

std::uint64_t counted_size(const LogExtent& log) { return log.size + log.chunks * kLogChunkOverhead; }

std::uint64_t fresh_log_size(const Run& run, const std::vector<LogChunk>& chunks) {
  std::uint64_t bytes = 0;
  for (const LogChunk& chunk : chunks) {
    if (chunk.end() > run.log.received) bytes += chunk.data.size() + kLogChunkOverhead;
  }
  return bytes;
}

std::uint64_t answer_size(const RunResult& result) {
  return (result.text ? result.text->size() : 0) + (result.data ? result.data->size() : 0);
}

}  // namespace

void require_room_for_file(Snapshot& db, const CompanyId& company, const FileOwner& owner,
                           std::uint64_t size) {
  if (const auto* name = std::get_if<RunFileName>(&owner))
    return require_room_for_run_file(db, company, name->run, size + kFileOverhead);
  require_room(db, company, std::get<TokenId>(owner), size + kFileOverhead);
}

bool fit_report(Transaction& db, Run& run, protocol::Report& report) {
  const std::uint64_t log = fresh_log_size(run, report.chunks);
  if (log > 0 && counted_size(run.log) + log > kAlwaysStored && !has_room_for_log(db, run, log))
    drop_log_for_lack_of_room(db, run, report.chunks);

  if (report.outcome && report.outcome->result) {
    std::optional<RunResult>& result = report.outcome->result;
    const std::uint64_t answer = answer_size(*result);
    if (answer > kAlwaysStored && !has_room_for_result(db, run, answer)) {
      result->text = result->data = std::nullopt;
      add_omission(result, {Omission::Part::result, kStorageFull,
                            "the result lacks its text and data: the coordinator had no room for them; see "
                            "`trimus storage`"});
    }
  }
  const std::uint64_t denials = report.denials.size() * kDenialOverhead;
  return denials == 0 || has_room_for_result(db, run, denials);
}

void count_report(Transaction& db, const Run& run, const LogExtent& before, const protocol::Report& report) {
  std::uint64_t bytes = counted_size(run.log) - counted_size(before);
  if (run.reported) {
    const Outcome& outcome = report.outcome.value();
    if (run.attempt > 1) bytes += kRunOverhead;
    // The task's row has these again, but for the answer.
    if (outcome.failure) bytes += 2 * outcome.failure->message.size();
    if (outcome.result) bytes += 2 * to_text(outcome.result->to_json()).size() - answer_size(*outcome.result);
  }
  count_for_task(db, run.company, run.task, bytes);
}

}  // namespace trimus::coordinator
