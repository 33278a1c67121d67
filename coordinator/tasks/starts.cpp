// The part of Lifecycle that starts runs.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "coordinator/store/accounts.h"
#include "coordinator/store/egress.h"
#include "coordinator/store/leases.h"
#include "coordinator/store/prices.h"
#include "coordinator/store/quotas.h"
#include "coordinator/tasks/assignments.h"
#include "coordinator/tasks/grants.h"
#include "coordinator/tasks/lifecycle.h"
#include "coordinator/tasks/untrusted.h"
#include "coordinator/tasks/workspace_files.h"

namespace trimus::coordinator {
namespace {

// Once a reply's tasks hold this much, the rest are only offered.
constexpr std::size_t kMostContentInReply = kMiB;

protocol::Offer offer_of(const QueuedTask& task) { return {task.company, task.id, task.attempt}; }

}  // namespace

void Lifecycle::write_for(const WorkerIdentity& worker, protocol::Sync& call, protocol::SyncReply& reply,
                          Deadline now) {
  std::vector<std::function<void(Transaction&)>> jobs;
  reply.log_sizes.resize(call.reports.size());
  for (std::size_t i = 0; i < call.reports.size(); ++i) {
    sanitize(call.reports[i], wall_now());
    jobs.emplace_back(
        [&, i](Transaction& db) { reply.log_sizes[i] = store_report(db, worker, call.reports[i], now); });
  }
  // The scheduler hears of an end only after its commit. If that could change what starts next, as a retry
  // could, the starts wait for the next one.
  const bool starts_wait = std::ranges::any_of(call.reports, [&](const protocol::Report& report) {
    return report.outcome && (report.outcome->state != State::succeeded ||
                              scheduler_.bears_on_next_choice(worker.id, report.run));
  });
  std::vector<Begun> begun;
  const auto start_all = [&](Transaction& db) { begun = start_runs(db, worker, call, reply, now); };
  if (call.starts_runs() && !starts_wait) jobs.emplace_back(start_all);

  const std::vector<std::exception_ptr> failures = store_.write_each(jobs);
  for (std::size_t i = 0; i < failures.size(); ++i) {
    try {
      if (failures[i]) std::rethrow_exception(failures[i]);
    } catch (const http::Error&) {
      // One report must not stand in the way of the rest.
      if (i >= call.reports.size()) throw;
    }
  }
  if (call.starts_runs() && starts_wait) store_.write(start_all);
  for (auto& [start, content, guardrails] : begun) {
    start.assignment.spec = std::move(content.spec);
    if (!content.prompt.empty() || guardrails != Guardrails()) {
      Json spec = parse_json(start.assignment.spec);
      if (guardrails != Guardrails()) spec["guardrails"] = guardrails.to_json();
      content.move_prompt_to(spec);
      start.assignment.spec = to_text(spec);
    }
    reply.starts.push_back(std::move(start));
  }
}

std::vector<Lifecycle::Begun> Lifecycle::start_runs(Transaction& db, const WorkerIdentity& worker,
                                                    const protocol::Sync& call, protocol::SyncReply& reply,
                                                    Deadline now) {
  // Checked in the order of writes: once a new session has been told that a run is unknown, a late call from
  // the old one cannot create it.
  scheduler_.require_session(worker.id, call.session);
  require_unrevoked(db, worker.id);
  std::vector<Begun> begun;
  std::vector<protocol::FreeRun> unused;
  for (const protocol::FreeRun& free : call.free_runs) {
    std::optional<Begun> one;
    if (const auto run = find_run(db, free.company, free.run)) {
      if (run->worker == worker.id && !has_ended(run->status.state) &&
          (!free.offer || free.offer->task == run->task)) {
        const Task task = existing_task(db, run->company, run->task);
        one = assign(db, worker, call, task, run->id, load_content(db, task));
      }
    } else if (free.offer) {
      one = start_run(db, worker, call, *free.offer, free.run, now);
    } else {
      unused.push_back(free);
      continue;
    }
    if (!one) reply.spent.insert(free.run);
    if (one) begun.push_back(*std::move(one));
  }
  if (!call.room) return begun;

  protocol::Room room{std::max(call.room->slots - static_cast<int>(begun.size()), 0), call.room->number};
  const auto tasks = scheduler_.fill_room(worker.id, call.session, room, now);
  if (!tasks) return begun;
  std::size_t bytes = 0;
  for (const Begun& one : begun) bytes += one.content.spec.size() + one.content.prompt.size();
  for (const QueuedTask& task : *tasks) {
    const auto free = std::ranges::find(unused, task.company, &protocol::FreeRun::company);
    auto one = free == unused.end() || bytes > kMostContentInReply
                   ? std::nullopt
                   : start_run(db, worker, call, offer_of(task), free->run, now);
    if (one) {
      bytes += one->content.spec.size() + one->content.prompt.size();
      begun.push_back(*std::move(one));
      unused.erase(free);
    } else {
      // If it could not start, the offer at least has the worker call again, for the room that is left.
      reply.offers.push_back(offer_of(task));
      EventBus::tell_others(db, events::Offered{worker.id, task});
    }
  }
  EventBus::tell_others(db, events::RoomStated{worker.id, call.session,
                                               room.slots - static_cast<int>(tasks->size()), room.number});
  return begun;
}

// The offer may have lapsed, or died with an earlier coordinator process, and the task is still as good to
// run if there is room for it.
std::optional<Lifecycle::Begun> Lifecycle::start_run(Transaction& db, const WorkerIdentity& worker,
                                                     const protocol::Sync& call, const protocol::Offer& offer,
                                                     const RunId& id, Deadline now) {
  auto task =
      worker.companies.contains(offer.company) ? find_task(db, offer.company, offer.task) : std::nullopt;
  if (!task || task->status.state != State::queued || task->attempts + 1 != offer.attempt)
    return std::nullopt;
  if (const auto cause = lack_of_room(db, *task)) {
    end_in_queue(db, *task, State::failed, *cause, now);
    return std::nullopt;
  }
  const Run run{.company = task->company,
                .id = id,
                .task = task->id,
                .attempt = offer.attempt,
                .worker = worker.id,
                .worker_name = worker.name,
                .started_at = wall_now()};
  if (!scheduler_.accept_confirm(worker.id, call.session, *task, now) || !insert_run(db, run))
    return std::nullopt;
  task->status.state = State::running;
  task->attempts = run.attempt;
  task->worker_name = worker.name;
  task->started_at = task->started_at.value_or(run.started_at);
  update_task(db, *task);
  save_lease(db, worker.id, run.id, scheduler_.terms().lease);
  Begun begun = assign(db, worker, call, *task, id, load_content(db, *task));
  std::string source = source_key(*task, begun.content.spec);
  event_bus_.publish(db, events::RunStarted{*std::move(task), run, std::move(source)}, now);
  return begun;
}

Lifecycle::Begun Lifecycle::assign(Snapshot& db, const WorkerIdentity& worker, const protocol::Sync& call,
                                   const Task& task, const RunId& run, TaskContent content) {
  Begun begun{{run, task.id, {.max_log_size = limits_.log_size}}, std::move(content)};
  protocol::Assignment& assignment = begun.start.assignment;
  const HostKind kind = scheduler_.kind_of(worker.id);
  // Not even the provider key that a worker would get for the same task.
  if (kind != HostKind::peer) assignment.secrets = granted_secrets(db, key_, task, begun.content.spec);
  if (kind != HostKind::worker) return begun;

  const auto held = call.policies.find(task.company);
  if (held == call.policies.end() || held->second < find_company(db, task.company).value().policy_version)
    assignment.policy = load_policy(db, task.company);
  begun.guardrails = guardrails_.bearing_on(task.adapter);
  if (task.runs_agent_cli) assignment.prices = price_list(operator_prices(db)).str();
  assignment.submitter = submitter_of(task);
  add_history_key(assignment.secrets, key_, task, begun.content.spec, run);
  return begun;
}

}  // namespace trimus::coordinator
