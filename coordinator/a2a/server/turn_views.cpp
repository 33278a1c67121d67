#include "coordinator/a2a/server/turn_views.h"

#include <fmt/core.h>

#include <algorithm>

#include "coordinator/a2a/server/disclosure.h"
#include "coordinator/a2a/server/turn_artifacts.h"
#include "coordinator/a2a/wire/errors.h"
#include "coordinator/a2a/wire/extension.h"
#include "coordinator/model/refusals.h"
#include "coordinator/store/files.h"
#include "coordinator/store/results.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

std::optional<Failure> failure_for_caller(const Status& status) {
  if (!status.failure) return std::nullopt;
  return neutral_failure(status.failure->reason, status.exit_code);
}

// Its question or why it failed, and then what is missing.
std::optional<a2a::Message> last_words(const Turn& turn, const Task& task,
                                       const std::vector<Omission>& missing) {
  std::vector<a2a::Part> parts;
  if (const auto failure = failure_for_caller(task.status)) {
    parts.push_back(a2a::text_part(failure->reason + ": " + failure->message));
  } else if (task.result && task.result->question) {
    parts.push_back(a2a::text_part(*task.result->question));
  }
  if (!missing.empty()) parts.push_back(a2a::text_part(describe_omissions(missing)));
  if (parts.empty()) return std::nullopt;
  a2a::Message message = agent_message(turn, "end", {});
  message.parts = std::move(parts);
  return message;
}

Json metadata_of(Snapshot& db, const TurnRecord& record, const std::vector<Omission>& missing) {
  Json ours{{"turn", record.turn.task.str()}, {"skill", record.turn.skill}};
  if (const Status& status = record.task.status; has_ended(status.state)) {
    // Others have the text and the data as artifacts.
    std::optional<RunResult> result =
        record.turn.for_trimus && record.result ? record.result : record.task.result;
    if (!result && !missing.empty()) result.emplace();
    if (result) result->incomplete = missing;
    ours["outcome"] =
        Outcome{status.state, status.exit_code, failure_for_caller(status), std::move(result)}.to_json();
    ours["files"] = Json::object();
    for (const StoredFile& file : record.run ? list_run_files(db, *record.run) : std::vector<StoredFile>()) {
      ours["files"][std::string(to_string(file.kind.value()))] = {{"sha256", file.identity.sha256},
                                                                  {"size", file.identity.size}};
    }
  }
  return {{"trimus", std::move(ours)}};
}

// `turns` has the newest first, and `missing` is that one's.
std::vector<a2a::Message> history_of(Snapshot& db, const std::vector<Turn>& turns,
                                     std::vector<Omission> missing) {
  std::vector<a2a::Message> history;
  for (const Turn& turn : turns) {
    const Task task = find_task(db, turn.owner.company, turn.task).value();
    if (!history.empty()) missing = task.result.value_or(RunResult()).incomplete;
    if (auto words = last_words(turn, task, missing)) history.push_back(std::move(*words));
    const Json stored = parse_json(load_turn_message(db, turn));
    a2a::Message& message = history.emplace_back(a2a::read_message(Field(stored)));
    message.task_id = turn.a2a_task.str();
    message.context_id = turn.context;
  }
  std::ranges::reverse(history);
  return history;
}

// Names the newest turn that has files, among those before the `shown` latest.
std::optional<Omission> files_out_of_view(Snapshot& db, const Turn& latest, std::size_t shown) {
  const auto count = static_cast<std::size_t>(latest.number);
  if (count <= shown || latest.for_trimus) return std::nullopt;
  const std::vector<Turn> turns = list_turns(db, latest.owner, latest.a2a_task, count);
  for (std::size_t i = shown; i < turns.size(); ++i) {
    const auto run = TurnRecord::load(db, turns[i]).run;
    if (!run || !find_run_file(db, run->company, {run->id, FileKind::artifacts})) continue;
    return Omission{
        Omission::Part::artifacts, Omission::kSizeLimit,
        fmt::format("only the files of the last {} turns are listed; those of turn {} are at {}{}/artifacts",
                    shown, turns[i].number, kCallerTurnsPath, turns[i].task.str())};
  }
  return std::nullopt;
}

}  // namespace

Turn latest_turn(Snapshot& db, const Caller& caller, const std::string& a2a_task) {
  if (const auto id = try_parse(TaskId::parse, a2a_task)) {
    std::vector<Turn> turns = list_turns(db, owner_of(caller), *id, 1);
    if (!turns.empty()) return std::move(turns.front());
  }
  throw a2a::Error(a2a::Fault::task_not_found, "this caller has no task " + quote(a2a_task));
}

a2a::State state_of(const Turn& turn) {
  const Json name = turn.state;
  return a2a::read_state(Field(name));
}

bool is_active(const Turn& turn) {
  const a2a::State state = state_of(turn);
  return state == a2a::State::submitted || state == a2a::State::working;
}

TurnRecord TurnRecord::load(Snapshot& db, const Turn& turn) {
  TurnRecord record{turn, find_task(db, turn.owner.company, turn.task).value()};
  record.run = find_attempt(db, record.task, record.task.attempts);
  // A run that was given up may report later, which changes nothing.
  if (record.run && record.task.result) record.result = find_result(db, *record.run);
  return record;
}

a2a::Message agent_message(const Turn& turn, const std::string& id_suffix, std::string text) {
  return {.message_id = turn.task.str() + "-" + id_suffix,
          .role = a2a::Sender::agent,
          .parts = {a2a::text_part(std::move(text))},
          .task_id = turn.a2a_task.str(),
          .context_id = turn.context};
}

a2a::StatusUpdate status_view(Snapshot& db, const TurnRecord& record, const std::vector<Omission>& missing) {
  const Turn& turn = record.turn;
  a2a::Status status{.state = state_of(turn), .timestamp = turn.changed_at};
  const bool was_withdrawn = status.state == a2a::State::canceled && !record.task.status.failure;
  if (!was_withdrawn) status.message = last_words(turn, record.task, missing);
  return {turn.a2a_task.str(), turn.context, std::move(status), metadata_of(db, record, missing)};
}

a2a::Task a2a_task_view(Snapshot& db, const Turn& latest, const http::Url& origin, const TaskDetail& detail) {
  TurnRecord record = TurnRecord::load(db, latest);
  std::vector<Omission> missing =
      omissions_of(db, record, (detail.artifacts ? detail : TaskDetail()).inline_bytes);
  const std::vector<Turn> turns = list_turns(db, latest.owner, latest.a2a_task, detail.turns);
  TurnArtifacts artifacts(db, origin, detail.inline_bytes);
  if (detail.artifacts) {
    artifacts.add_all(record);
    for (std::size_t i = 1; i < turns.size() && !latest.for_trimus; ++i)
      artifacts.add_earlier_files(TurnRecord::load(db, turns[i]), missing);
    if (auto unlisted = files_out_of_view(db, latest, detail.turns)) missing.push_back(std::move(*unlisted));
    // A turn that has not ended may yet bring what is missing.
    if (is_active(latest)) missing.clear();
    artifacts.add_omissions(missing);
  } else {
    record.result = record.task.result;
  }
  a2a::StatusUpdate now = status_view(db, record, missing);
  return {.id = std::move(now.task_id),
          .context_id = std::move(now.context_id),
          .status = std::move(now.status),
          .artifacts = artifacts.take(),
          .history = detail.history ? history_of(db, turns, missing) : std::vector<a2a::Message>(),
          .metadata = std::move(now.metadata)};
}

}  // namespace trimus::coordinator
