#include "coordinator/api/tasks/task_views.h"

#include "coordinator/api/common/views.h"
#include "coordinator/http/server/heap.h"
#include "coordinator/store/files.h"
#include "coordinator/store/logs.h"
#include "coordinator/store/results.h"
#include "shared/json/json_of.h"
#include "shared/json/written_number.h"

namespace trimus::coordinator {
namespace {

constexpr std::size_t kDenialsInTask = 1000;

Json status_view(const Status& status) {
  Json failure;
  if (status.failure) failure = {{"reason", status.failure->reason}, {"message", status.failure->message}};
  return {{"state", to_string(status.state)},
          {"exit_code", json_of(status.exit_code)},
          {"failure", std::move(failure)},
          {"ended_at", json_of(status.ended_at)}};
}

Json run_view(const Run& run) {
  Json view = status_view(run.status);
  view.update({{"id", run.id.str()},
               {"attempt", run.attempt},
               {"worker", run.worker_name},
               {"worker_id", run.worker.str()},
               {"log_size", run.log.size},
               {"started_at", format_timestamp(run.started_at)}});
  return view;
}

Json files_view(Snapshot& db, const Run& run) {
  return json_array(list_run_files(db, run), [](const StoredFile& file) -> Json {
    return {{"kind", to_string(file.kind.value())},
            {"size", file.identity.size},
            {"sha256", file.identity.sha256},
            {"files_changed", file.kind == FileKind::patch ? Json(file.files_changed) : Json()}};
  });
}

// A spec and a result's data stay parsed only while the store is being read, which few threads do at once.
Json unparsed(std::string_view text) {
  if (text.size() > 64 * kKiB) return_free_memory();
  return verbatim_json(text);
}

std::string without_hidden_values(std::string_view text, const Task& task, const Token& viewer) {
  Json spec = parse_json(text);
  // Whoever retries another's task has not written it.
  const bool is_author = viewer.id == task.author;
  if (!is_author || task.agent) hide_private_values(spec);
  // A hash would confirm a guess at the files.
  for (const char* key : {"upload", "layers", "history", "changes"}) {
    if (!is_author && spec.contains("workspace") && spec["workspace"].contains(key))
      spec["workspace"][key] = nullptr;
  }
  return to_text(spec);
}

Json spec_view(std::string_view text, const Task& task, const Token& viewer) {
  return viewer.role >= Role::admin ? verbatim_json(text)
                                    : unparsed(without_hidden_values(text, task, viewer));
}

Json result_view(std::optional<RunResult> result) {
  if (!result) return nullptr;
  const std::optional<std::string> data = std::exchange(result->data, std::nullopt);
  Json view = result->to_json();
  if (data) view["data"] = unparsed(*data);
  return view;
}

Json view_without_runs(const Services& services, const Token& viewer, const Task& task,
                       std::string_view spec) {
  Json view = task_summary_view(task, services.scheduler);
  view["spec"] = spec_view(spec, task, viewer);
  view["runs"] = view["files"] = view["denials"] = Json::array();
  return view;
}

Json brief_result_view(const Task& task) {
  const auto result = task.attempts > 0 ? with_unreported_end(task.result, task.status) : task.result;
  if (!result) return nullptr;
  Json view = result->to_json();
  view.erase("text");
  return view;
}

}  // namespace

Json task_summary_view(const Task& task, Scheduler& scheduler) {
  std::optional<std::string> waiting_reason;
  if (task.status.state == State::queued) waiting_reason = scheduler.waiting_reason(task, Clock::now());
  Json view = status_view(task.status);
  // One at a time, since a list in braces would be built, and then copied twice.
  view["id"] = task.id.str();
  view["company"] = task.company.str();
  view["adapter"] = to_string(task.adapter);
  view["tags"] = task.tags;
  view["priority"] = task.priority;
  view["summary"] = task.summary;
  view["attempts"] = task.attempts;
  view["max_attempts"] = task.max_attempts;
  view["agent"] = json_of(task.agent);
  view["program"] = task.runs_agent_cli ? "agent" : "command";
  view["result"] = brief_result_view(task);
  view["reply_to"] = json_of(task.reply_to);
  view["worker"] = json_of(task.worker_name);
  view["waiting_reason"] = json_of(waiting_reason);
  view["unreachable"] = task.status.state == State::running && scheduler.is_unreachable(task.id);
  view["cancel_requested"] = task.cancel_requested;
  view["retry_of"] = json_of(task.retry_of);
  view["submitted_by"] = task.submitted_by.str();
  view["created_at"] = format_timestamp(task.created_at);
  view["started_at"] = json_of(task.started_at);
  return view;
}

Json new_task_view(const Call& call, const Task& task, std::string_view spec) {
  Json view = view_without_runs(call.services, call.token(), task, spec);
  // A worker may have taken it since, and be busy with this very task.
  if (!view.at("waiting_reason").is_null() && !call.services.scheduler.is_waiting(task))
    view["waiting_reason"] = nullptr;
  return view;
}

Json task_view(const Services& services, const Token& viewer, const CompanyId& company, const TaskId& id) {
  return services.store.read([&](Snapshot& db) {
    const Task task = existing_task(db, company, id);
    Json view = view_without_runs(services, viewer, task, load_spec(db, task));
    if (task.attempts == 0) return view;
    for (const Run& run : list_runs(db, task)) {
      Json& shown = view["runs"].emplace_back(run_view(run));
      shown["result"] =
          result_view(run.reported ? find_result(db, run) : with_unreported_end(std::nullopt, run.status));
      view["files"] = shown["files"] = files_view(db, run);
    }
    if (task.result) view["result"] = view["runs"].back().at("result");
    view["denials"] =
        json_array(list_denial_events(db, task.company, {.task = id}, {}, kDenialsInTask), denial_view);
    return view;
  });
}

}  // namespace trimus::coordinator
