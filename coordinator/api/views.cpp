#include "coordinator/api/views.h"

#include <nlohmann/json.hpp>

#include "coordinator/http/server/heap.h"
#include "coordinator/model/refusals.h"
#include "coordinator/store/denials.h"
#include "coordinator/store/files.h"
#include "coordinator/store/logs.h"
#include "coordinator/tasks/grants.h"
#include "shared/http/web_url.h"
#include "shared/json/written_number.h"

namespace trimus::coordinator {
namespace {

constexpr std::size_t kDenialsInTask = 1000;

template <class T>
Json or_null(const std::optional<T>& value) {
  if (!value) return nullptr;
  if constexpr (std::same_as<T, Timestamp>) {
    return format_timestamp(*value);
  } else if constexpr (requires { value->str(); }) {
    return value->str();
  } else {
    return *value;
  }
}

Json status_view(const Status& status) {
  Json failure;
  if (status.failure) failure = {{"reason", status.failure->reason}, {"message", status.failure->message}};
  return {{"state", to_string(status.state)},
          {"exit_code", or_null(status.exit_code)},
          {"failure", std::move(failure)},
          {"ended_at", or_null(status.ended_at)}};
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

// Keys are often put in these places, although secrets are the place for them.
void hide_private_values(Json& holder) {
  Json& config = holder["adapter_config"];
  for (const char* table : {"env", "headers"}) {
    if (!config.contains(table)) continue;
    for (Json& value : config[table]) value = nullptr;
  }
  if (const auto field = Field(config).find("endpoint_url")) {
    const http::WebUrl url = field->parsed(http::WebUrl::parse);
    if (url.target != "/") config["endpoint_url"] = url.origin() + "/...";
  }
}

Json files_view(Snapshot& db, const Run& run) {
  Json files = Json::array();
  for (const StoredFile& file : list_run_files(db, run)) {
    files.push_back({{"kind", to_string(file.kind.value())},
                     {"size", file.identity.size},
                     {"sha256", file.identity.sha256},
                     {"files_changed", file.kind == FileKind::patch ? Json(file.files_changed) : Json()}});
  }
  return files;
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
  // The hash would confirm a guess at the files.
  if (!is_author && spec.contains("workspace") && spec["workspace"].contains("upload"))
    spec["workspace"]["upload"] = nullptr;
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

Json view_without_runs(const Call& call, const Task& task, std::string_view spec) {
  Json view = task_summary_view(task, call.services.scheduler);
  view["spec"] = spec_view(spec, task, call.token());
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

Json volumes_view(const HostProfile& profile, const Token& viewer) {
  Json volumes = Json::array();
  for (const auto& [name, grant] : profile.volumes) {
    Json companies = Json::array();
    for (const CompanyId& company : grant.companies) {
      if (viewer.can_see(company)) companies.push_back(company.str());
    }
    if (!companies.empty())
      volumes.push_back({{"name", name}, {"writable", grant.writable}, {"companies", std::move(companies)}});
  }
  return volumes;
}

// What decides which tasks a worker gets. What an absent one last said of pausing or stopping is stale.
Json routing_view(const Worker& worker, const HostProfile& profile, const Scheduler::Presence& presence,
                  const Token& viewer) {
  Json gpus = Json::array();
  for (const GpuDevice& gpu : profile.gpus) gpus.push_back({{"uuid", gpu.uuid}, {"model", gpu.model}});
  int gpus_in_use = 0;
  for (const auto& [company, count] : presence.gpus_in_use)
    gpus_in_use += viewer.can_see(company) ? count : 0;
  TagSet ignored;
  for (const auto& [company, tags] : presence.ignored_tags) {
    if (viewer.can_see(company)) ignored.insert(tags.begin(), tags.end());
  }
  return {{"tags", profile.tags},
          {"detected_tags", profile.detected_tags},
          {"granted_tags", worker.granted_tags},
          {"ignored_tags", ignored},
          {"reserved_for", profile.reserved_for},
          {"gpus", std::move(gpus)},
          {"gpus_in_use", gpus_in_use},
          {"volumes", volumes_view(profile, viewer)},
          {"draining", worker.draining || (presence.online && profile.draining)},
          {"drain_requested", worker.draining},
          {"paused", presence.online ? or_null(profile.paused) : Json()}};
}

// A row about a volume names it and its path, and it may be another company's.
std::vector<Finding> visible_findings(const Worker& worker, std::vector<Finding> findings,
                                      const Token& viewer) {
  if (viewer.role != Role::instance_operator && worker.identity.companies.size() > 1)
    std::erase_if(findings, [](const Finding& finding) { return finding.clause == "volume"; });
  return findings;
}

}  // namespace

Json company_view(const Company& company) {
  return {{"id", company.id.str()},
          {"weight", company.share.weight},
          {"max_running", or_null(company.share.max_running)},
          {"created_at", format_timestamp(company.created_at)}};
}

Json token_view(const Token& token) {
  return {{"id", token.id.str()},
          {"name", token.name},
          {"role", to_string(token.role)},
          {"company", or_null(token.company)},
          {"agents", token.agents.empty() ? Json() : Json(token.agents)},
          {"created_at", format_timestamp(token.created_at)},
          {"expires_at", or_null(token.expires_at)},
          {"revoked_at", or_null(token.revoked_at)}};
}

Json secret_view(const Secret& secret, const std::vector<std::string>& holders) {
  return {{"name", secret.name},
          {"any_task", secret.any_task},
          {"allow_in_files", secret.allow_in_files},
          {"agents", holders},
          {"created_at", format_timestamp(secret.created_at)},
          {"updated_at", format_timestamp(secret.updated_at)}};
}

Json agent_view(const Agent& agent, const Token& viewer) {
  Json view = parse_json(agent.definition);
  if (viewer.role < Role::admin) hide_private_values(view);
  // Null stands for the default, so that giving the view back does not pin today's.
  view.update({{"name", agent.name},
               {"accepts_workspaces", view.value("accepts_workspaces", Json())},
               {"effective", {{"accepts_workspaces", accepts_workspaces(view)}}},
               {"created_at", format_timestamp(agent.created_at)},
               {"updated_at", format_timestamp(agent.updated_at)}});
  if (const auto& skill = agent.publication)
    view["published"] = {{"description", skill->description},
                         {"card", skill->is_public ? "public" : "extended"}};
  return view;
}

Json usage_view(const UsageTotal& total) {
  const Usage& usage = total.usage;
  return {
      {"company", null_if_empty(total.company)},      {"agent", null_if_empty(total.agent)},
      {"model", null_if_empty(usage.model)},          {"runs", total.runs},
      {"input_tokens", usage.input_tokens},           {"output_tokens", usage.output_tokens},
      {"cache_read_tokens", usage.cache_read_tokens}, {"cache_write_tokens", usage.cache_write_tokens},
      {"cost_usd", or_null(usage.cost_usd)},          {"runs_of_unknown_cost", total.runs_of_unknown_cost}};
}

Json rule_view(const StoredRule& stored) {
  return {{"rule", stored.rule.str()},
          {"private", stored.rule.allow_private},
          {"created_at", format_timestamp(stored.created_at)}};
}

Json denial_view(const DenialEvent& event) {
  Json view = event.tally.to_json();
  view.update({{"company", event.company.str()}, {"task", event.task.str()}, {"run", event.run.str()}});
  return view;
}

Json denied_name_view(const DeniedName& group) {
  Json tasks = Json::array();
  for (const TaskId& task : group.tasks) tasks.push_back(task.str());
  Json causes = Json::array();
  for (const DenialCause& cause : group.causes) {
    causes.push_back({{"reason", cause.reason},
                      {"port", cause.port == 0 ? Json() : Json(cause.port)},
                      {"count", cause.count},
                      {"last_at", format_timestamp(cause.last_at)}});
  }
  return {{"name", group.name},
          {"count", group.count},
          {"reasons", group.reasons},
          {"ports", group.ports},
          {"causes", std::move(causes)},
          {"tasks", std::move(tasks)},
          {"task_count", group.task_count},
          {"first_at", format_timestamp(group.first_at)},
          {"last_at", format_timestamp(group.last_at)}};
}

Json task_summary_view(const Task& task, Scheduler& scheduler) {
  std::optional<std::string> waiting_reason;
  if (task.status.state == State::queued) {
    waiting_reason = scheduler.waiting_reason(task, Clock::now());
  }
  Json view = status_view(task.status);
  view.update({{"id", task.id.str()},
               {"company", task.company.str()},
               {"adapter", to_string(task.adapter)},
               {"tags", task.tags},
               {"priority", task.priority},
               {"summary", task.summary},
               {"attempts", task.attempts},
               {"max_attempts", task.max_attempts},
               {"agent", or_null(task.agent)},
               {"program", task.runs_agent_cli ? "agent" : "command"},
               {"result", brief_result_view(task)},
               {"reply_to", or_null(task.reply_to)},
               {"worker", or_null(task.worker_name)},
               {"waiting_reason", or_null(waiting_reason)},
               {"unreachable", task.status.state == State::running && scheduler.is_unreachable(task.id)},
               {"cancel_requested", task.cancel_requested},
               {"retry_of", or_null(task.retry_of)},
               {"submitted_by", task.submitted_by.str()},
               {"created_at", format_timestamp(task.created_at)},
               {"started_at", or_null(task.started_at)}});
  return view;
}

Json new_task_view(const Call& call, const Task& task, std::string_view spec) {
  Json view = view_without_runs(call, task, spec);
  // A worker may have taken it since, and be busy with this very task.
  if (!view.at("waiting_reason").is_null() && !call.services.scheduler.is_waiting(task))
    view["waiting_reason"] = nullptr;
  return view;
}

Json task_view(const Call& call, const TaskId& id) {
  return call.services.store.read([&](Snapshot& db) {
    const auto task = find_task(db, call.company(), id);
    if (!task) throw not_found("no task " + id.str());
    Json view = view_without_runs(call, *task, load_spec(db, *task));
    if (task->attempts == 0) return view;
    for (const Run& run : list_runs(db, *task)) {
      Json& shown = view["runs"].emplace_back(run_view(run));
      shown["result"] =
          result_view(run.reported ? find_result(db, run) : with_unreported_end(std::nullopt, run.status));
      view["files"] = shown["files"] = files_view(db, run);
    }
    if (task->result) view["result"] = view["runs"].back().at("result");
    for (const DenialEvent& event : list_denial_events(db, task->company, {.task = id}, {}, kDenialsInTask)) {
      view["denials"].push_back(denial_view(event));
    }
    return view;
  });
}

Json worker_view(const Worker& worker, const Scheduler::Presence& presence, const Token& viewer) {
  Json companies = Json::array();
  int running = 0;
  for (const CompanyId& company : worker.identity.companies) {
    if (!viewer.can_see(company)) continue;
    companies.push_back(company.str());
    if (presence.running.contains(company)) running += presence.running.at(company);
  }
  const HostProfile profile = worker.profile.value_or(HostProfile{.slots = 0});
  Json adapters = Json::array();
  Json unavailable = Json::object();
  for (const auto& [adapter, support] : profile.adapters) {
    if (support.unavailable) {
      unavailable[std::string(to_string(adapter))] = *support.unavailable;
    } else {
      adapters.push_back(to_string(adapter));
    }
  }
  const char* state = presence.online ? "online" : "offline";
  Json view{{"id", worker.identity.id.str()},
            {"name", worker.identity.name},
            {"state", worker.revoked_at ? "revoked" : state},
            {"companies", std::move(companies)},
            {"slots", profile.slots},
            {"running", running},
            {"adapters", std::move(adapters)},
            {"unavailable", std::move(unavailable)},
            {"version", or_null(worker.version)},
            {"joined_at", format_timestamp(worker.joined_at)},
            {"last_seen_at", or_null(presence.last_seen_at)},
            {"certificate_expires_at", format_timestamp(worker.certificate_expires_at)}};
  view["revoked_at"] = or_null(worker.revoked_at);
  view["steerable"] =
      viewer.role >= Role::admin && view["companies"].size() == worker.identity.companies.size();
  view["conflict"] = nullptr;
  if (const auto& conflict = presence.conflict)
    view["conflict"] = {{"at", format_timestamp(conflict->at)}, {"address", conflict->address}};
  view.update(routing_view(worker, profile, presence, viewer));
  return view;
}

Json worker_detail_view(const Worker& worker, const Scheduler::Presence& presence, const Token& viewer) {
  const HostProfile profile = worker.profile.value_or(HostProfile{});
  Json view = worker_view(worker, presence, viewer);
  view["ceilings"] = profile.to_json().at("ceilings");
  view["images"] = profile.images;
  view["networks"] = Json::array();
  view["unavailable_networks"] = Json::object();
  for (const auto& [name, cause] : profile.networks) {
    if (cause) {
      view["unavailable_networks"][name] = *cause;
    } else {
      view["networks"].push_back(name);
    }
  }
  view["doctor"] = findings_to_json(visible_findings(worker, profile.doctor, viewer));
  return view;
}

}  // namespace trimus::coordinator
