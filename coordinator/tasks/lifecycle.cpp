#include "coordinator/tasks/lifecycle.h"

#include <nlohmann/json.hpp>

#include "coordinator/model/refusals.h"
#include "coordinator/store/accounts.h"
#include "coordinator/store/denials.h"
#include "coordinator/store/egress.h"
#include "coordinator/store/leases.h"
#include "coordinator/store/logs.h"
#include "coordinator/store/prices.h"
#include "coordinator/store/results.h"
#include "coordinator/tasks/grants.h"
#include "coordinator/tasks/task_meters.h"
#include "coordinator/tasks/untrusted.h"
#include "shared/log/log.h"
#include "shared/log/log_subject.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

http::Error offer_gone() {
  return {409, protocol::code::kOfferGone, "the task was cancelled, or another run has taken it"};
}

bool deserves_retry(const Outcome& outcome) {
  // Each run has a budget and turns of its own, so another would pass what the task stated.
  const std::string_view why = outcome.failure ? outcome.failure->reason : std::string_view();
  if (why == reason::kBudget || why == reason::kTurnLimit) return false;
  return outcome.state != State::succeeded && outcome.state != State::cancelled;
}

std::string summary_of(const TaskSpec& spec) {
  if (is_summarised_by_prompt(spec)) {
    std::string start(trim(spec.prompt).substr(0, kSummaryBytes + 1));
    std::ranges::replace_if(start, [](char c) { return c == '\n' || c == '\r' || c == '\t'; }, ' ');
    return start;
  }
  const AdapterConfig& config = spec.config;
  return config.command.empty() && config.container ? config.container->image : join(config.command, " ");
}

// Each lambda agent has a limit of its own, so its tasks must not share a queue with another's.
std::string requirements_of(const TaskSpec& spec) {
  Json requirements = Requirements::of(spec).to_json();
  if (spec.adapter == Adapter::lambda && spec.agent) requirements["agent"] = *spec.agent;
  return to_text(requirements);
}

// Of what was asked for, so that a request can be repeated although its agent has changed since.
std::string content_hash(const Task& task, const TaskContent& content,
                         const std::vector<std::string>& agent_defaults) {
  if (!task.agent) return sha256_hex(content.spec + sha256_hex(content.prompt));
  Json asked = parse_json(content.spec);
  for (const char* key : {"adapter", "adapter_config", "secrets"}) asked.erase(key);
  for (const std::string& key : agent_defaults) asked.erase(key);
  TagSet own_tags = task.tags;
  for (const std::string& tag : task.agent_tags) own_tags.erase(tag);
  asked["tags"] = own_tags;
  return sha256_hex(to_text(asked) + sha256_hex(content.prompt));
}

// Refuses a task for a peer unless one of the company's could be meant.
void require_peer_among(const std::vector<std::string>& peers, const TaskSpec& spec) {
  if (const auto& peer = spec.config.peer) {
    if (std::ranges::count(peers, *peer) > 0) return;
    throw InvalidInput(
        fmt::format("adapter_config.peer: the company has no peer {}; {}", quote(*peer),
                    peers.empty() ? "an admin can add one with `trimus peer add`" : suggest(*peer, peers)));
  }
  if (std::ranges::all_of(spec.tags, [](const std::string& tag) { return tag.starts_with('!'); }))
    throw InvalidInput("adapter_config.skill: say whose it is with --peer, or with --tag and a peer's tag");
}

bool ended_before_its_cli_started(const Outcome& outcome) {
  constexpr std::array kReasons{reason::kRefusedByHost,        reason::kSecretUnavailable,
                                reason::kCliMissing,           reason::kSetupFailed,
                                reason::kWorkspaceUnavailable, reason::kConversationUnavailable};
  if (!outcome.failure) return false;
  // A CLI that started leaves a result, so without one there was no credential to try.
  if (outcome.failure->reason == reason::kProviderAuth) return !outcome.result;
  return std::ranges::count(kReasons, outcome.failure->reason) > 0;
}

// An agent's run that reports nothing, such as a lost one, may still have spent something.
// A peer's has spent the peer's.
void account_for(Transaction& db, const Task& task, const Run& run, const Outcome& outcome, HostKind host) {
  if (outcome.result && outcome.result->usage) {
    record_usage(db, task, run, *outcome.result->usage);
  } else if (task.runs_agent_cli && host == HostKind::worker) {
    record_usage(db, task, run, ended_before_its_cli_started(outcome) ? Usage{.cost_usd = 0} : Usage{});
  }
}

}  // namespace

Lifecycle::Lifecycle(Store& store, Scheduler& scheduler, EncryptionKey key, const Limits& limits,
                     Deadline now, Guardrails guardrails)
    : store_(store),
      scheduler_(scheduler),
      key_(std::move(key)),
      limits_(limits),
      guardrails_(std::move(guardrails)),
      event_bus_(store, scheduler, now) {}

Lifecycle::Submission Lifecycle::submit(const CompanyId& company, Draft draft, Deadline now,
                                        const std::function<void(Transaction&, const Task&)>& also) {
  TaskSpec& spec = draft.spec;
  if (spec.tags.size() > limits_.tags) {
    throw InvalidInput(
        fmt::format("tags: more than the limit of {} tags (the coordinator's limits.tags)", limits_.tags));
  }
  spec.check_size(limits_.task);
  if (isolation_of(spec.adapter) == Adapter::local && guardrails_.local_adapters == LocalAdapters::deny) {
    throw forbidden(
        fmt::format("adapter: the coordinator has {}=deny, so no worker runs {}; use a sandbox adapter",
                    Guardrails::kLocalAdapters, to_string(spec.adapter)));
  }
  std::string summary = sanitized(summary_of(spec), kSummaryBytes);
  const bool hides_values = has_hidden_values(spec);
  TaskContent content{.prompt = std::exchange(spec.prompt, {})};
  content.spec = to_text(spec.to_json());
  Task task{.company = company,
            .id = TaskId::generate(),
            .adapter = spec.adapter,
            .tags = spec.tags,
            .priority = spec.priority,
            .summary = std::move(summary),
            .requirements = requirements_of(spec),
            .max_attempts = spec.max_attempts,
            .retry_of = draft.retry_of,
            .submitted_by = draft.submitted_by,
            .author = draft.author,
            .idempotency_key = spec.idempotency_key,
            .created_at = wall_now(),
            .agent = spec.agent,
            .agent_tags = draft.agent_tags,
            .runs_agent_cli = runs_agent_cli(spec),
            .reply_to = draft.reply_to,
            .queue_timeout = spec.queue_timeout};
  if (task.idempotency_key) task.content_hash = content_hash(task, content, draft.agent_defaults);
  if (task.adapter == Adapter::lambda && before_lambda_task_) before_lambda_task_(company);

  return store_.write([&](Transaction& db) -> Submission {
    if (auto earlier =
            task.idempotency_key ? find_task_by_key(db, company, *task.idempotency_key) : std::nullopt) {
      // Or repeating another's key would test a guess at the values that are hidden in that task.
      const bool may_compare =
          earlier->author == task.author || !hides_values || is_admin(db, task.submitted_by);
      if (may_compare && earlier->content_hash == task.content_hash) return {std::move(*earlier), false};
      throw conflict(
          fmt::format("idempotency_key: {} was used for task {}, which has other content or is another's; "
                      "use a new key",
                      quote(*task.idempotency_key), earlier->id.str()));
    }
    if (task.reply_to) require_latest_turn(db, company, *task.reply_to);
    if (spec.is_for_peer()) require_peer_among(scheduler_.peer_names(company), spec);
    require_grants(db, task, spec);
    if (scheduler_.queued_count(company) >= limits_.queued_tasks) {
      throw limit_reached(
          fmt::format("the company has {} queued tasks (limits.queued_tasks); wait, or cancel some",
                      limits_.queued_tasks));
    }
    insert_task(db, task, content);
    admit_workspace_source(db, task, spec);
    event_bus_.publish(db, events::TaskSubmitted{task}, now);
    if (spec.continues && is_removed(db, spec.continues->worker)) end_stranded_reply(db, task, now);
    if (also) also(db, task);
    return {std::move(task), true, std::move(content.spec)};
  });
}

Task Lifecycle::cancel(const CompanyId& company, const TaskId& id,
                       const std::function<void(Transaction&)>& also) {
  return store_.write([&](Transaction& db) {
    Task task = existing_task(db, company, id);
    if (has_ended(task.status.state) || task.cancel_requested) return task;
    if (also) also(db);
    request_cancel(db, task, "cancelled while queued");
    return task;
  });
}

void Lifecycle::request_cancel(Transaction& db, Task& task, const std::string& why_if_queued) {
  task.cancel_requested = true;
  if (task.status.state == State::queued)
    return end_in_queue(db, task, State::cancelled, {reason::kCancelled, why_if_queued}, Clock::now());
  event_bus_.publish(db, events::CancelRequested{find_attempt(db, task, task.attempts).value()});
  update_task(db, task);
}

void Lifecycle::end_in_queue(Transaction& db, Task& task, State state, const Failure& cause, Deadline now) {
  task.status = Status::ended({.state = state, .failure = cause}, wall_now());
  update_task(db, task);
  event_bus_.publish(db, events::TaskEndedInQueue{task}, now);
}

protocol::ConfirmReply Lifecycle::confirm(const WorkerIdentity& worker, const protocol::Confirm& confirm,
                                          Deadline now) {
  const CompanyId& company = confirm.offer.company;
  protocol::ConfirmReply reply{.max_log_size = limits_.log_size};
  Json guardrails = Json::object();
  TaskContent content = store_.write([&](Transaction& db) {
    // Checked in the order of writes: once a new session has been told that this run is unknown, a late
    // confirm from the old one cannot create it.
    scheduler_.require_session(worker.id, confirm.session);
    require_unrevoked(db, worker.id);
    auto task =
        worker.companies.contains(company) ? find_task(db, company, confirm.offer.task) : std::nullopt;
    if (!task) throw offer_gone();
    if (task->status.state == State::queued) {
      start_run(db, worker, confirm, *task, now);
    } else {
      const auto current = find_attempt(db, *task, task->attempts);
      if (!current || current->id != confirm.run || current->worker != worker.id || current->is_fenced()) {
        throw offer_gone();
      }
    }
    const HostKind kind = scheduler_.kind_of(worker.id);
    if (kind == HostKind::worker &&
        confirm.policy_version < find_company(db, company).value().policy_version) {
      reply.policy = load_policy(db, company);
    }
    if (kind == HostKind::worker) guardrails = guardrails_.bearing_on(task->adapter).to_json();
    if (kind == HostKind::worker && task->runs_agent_cli)
      reply.prices = price_list(operator_prices(db)).str();
    TaskContent stored = load_content(db, *task);
    // Not even the provider key that a worker would get for the same task.
    if (kind != HostKind::peer) reply.secrets = granted_secrets(db, key_, *task, stored.spec);
    if (kind == HostKind::worker) add_history_key(reply.secrets, key_, *task, stored.spec, confirm.run);
    return stored;
  });

  reply.spec = std::move(content.spec);
  if (!content.prompt.empty() || !guardrails.empty()) {
    Json spec = parse_json(reply.spec);
    if (!guardrails.empty()) spec["guardrails"] = std::move(guardrails);
    spec["prompt"] = std::move(content.prompt);
    reply.spec = to_text(spec);
  }
  return reply;
}

// The offer may have lapsed, or died with an earlier coordinator process, and the task is still as good to
// run if there is room for it.
void Lifecycle::start_run(Transaction& db, const WorkerIdentity& worker, const protocol::Confirm& confirm,
                          Task& task, Deadline now) {
  const Run run{.company = task.company,
                .id = confirm.run,
                .task = task.id,
                .attempt = task.attempts + 1,
                .worker = worker.id,
                .worker_name = worker.name,
                .started_at = wall_now()};
  if (run.attempt != confirm.offer.attempt ||
      !scheduler_.accept_confirm(worker.id, confirm.session, task, now) || !insert_run(db, run)) {
    throw offer_gone();
  }
  task.status.state = State::running;
  task.attempts = run.attempt;
  task.worker_name = worker.name;
  task.started_at = task.started_at.value_or(run.started_at);
  update_task(db, task);
  save_lease(db, worker.id, run.id, scheduler_.terms().lease);
  event_bus_.publish(db, events::RunStarted{task, run}, now);
}

protocol::ReportReply Lifecycle::report(const WorkerIdentity& worker, protocol::Report report, Deadline now) {
  sanitize(report, wall_now());
  return store_.write([&](Transaction& db) -> protocol::ReportReply {
    auto run = find_run(db, report.company, report.run);
    if (!run || run->worker != worker.id) {
      throw http::Error(404, protocol::code::kUnknownRun, "this worker has no run " + report.run.str());
    }
    if (run->reported) return {run->log.received};

    // A peer's are not of our allowlist, and must not prompt an admin to widen it.
    if (!report.denials.empty() && scheduler_.kind_of(worker.id) != HostKind::peer) {
      DenialCounts before = count_denials(db, *run);
      record_denials(db, *run, report.denials, limits_.denials);
      db.after_commit(
          [this, company = run->company, before = std::move(before), after = count_denials(db, *run)] {
            event_bus_.meters().denials_grew(company, before, after);
          });
    }
    if (append_log(db, *run, report.chunks, limits_.log_size) && report.outcome) {
      run->reported = true;
      note_cut_log(*run, *report.outcome);
      if (report.outcome->result) insert_result(db, *run, *report.outcome->result);
      if (has_ended(run->status.state)) {
        account_for(db, existing_task(db, run->company, run->task), *run, *report.outcome,
                    scheduler_.kind_of(worker.id));
        event_bus_.publish(db, events::FencedRunReported{*run}, now);
      } else {
        end_run(db, *run, *report.outcome, now);
      }
    }
    update_run(db, *run);
    event_bus_.publish(db, events::LogChanged{run->task}, now);
    return {run->log.received};
  });
}

// The caller saves the run.
void Lifecycle::end_run(Transaction& db, Run& run, const Outcome& outcome, Deadline now) {
  run.status = Status::ended(outcome, wall_now());
  Task task = existing_task(db, run.company, run.task);
  const bool again = deserves_retry(outcome) && task.may_run_again();
  task.status = again ? Status{.state = State::queued} : run.status;
  if (again) task.worker_name.reset();
  if (again) task.requeued_at = run.status.ended_at;
  if (!again) task.result = outcome.result;
  if (task.result) task.result->text = task.result->data = std::nullopt;
  account_for(db, task, run, outcome, scheduler_.kind_of(run.worker));
  update_task(db, task);
  event_bus_.publish(db, events::RunEnded{std::move(task), run}, now);
}

void Lifecycle::expire_leases(Deadline listening_since, Deadline now) {
  const std::vector<Scheduler::ExpiredRun> expired = scheduler_.review_leases(listening_since, now);
  if (expired.empty()) return;
  const LeaseTerms& terms = scheduler_.terms();
  store_.write([&](Transaction& db) {
    for (const auto& [company, id, replaceable] : expired) {
      auto run = find_run(db, company, id);
      if (!run || has_ended(run->status.state)) continue;  // Its outcome got in first.
      // Where coordinators share a database, its clock has the last word.
      const auto grace = replaceable ? terms.lease.zero() : terms.lost_after - terms.lease;
      if (const auto past = time_past_lease(db, *run); past && *past < grace) continue;
      const std::string cause = fmt::format(
          "{} {} stopped renewing the run's lease",
          scheduler_.kind_of(run->worker) == HostKind::peer ? "the peer" : "worker", run->worker_name);
      end_run(db, *run, {.state = State::lost, .failure = Failure{reason::kWorkerLost, cause}}, now);
      update_run(db, *run);
      db.after_commit([lost = *run, cause] {
        const log::About about({lost.company, lost.task, lost.id});
        log::warn("attempt {} of task {} is lost: {}", lost.attempt, lost.task.str(), cause);
      });
    }
  });
}

void Lifecycle::expire_queued_tasks(Deadline now) {
  constexpr std::size_t kTasksInOneWrite = 500;
  const std::vector<WaitingAttempt> overdue = scheduler_.overdue_tasks(now, kTasksInOneWrite);
  if (overdue.empty()) return;
  store_.write([&](Transaction& db) {
    // Tasks of one kind wait for one reason, and finding it looks at the whole fleet.
    std::map<std::pair<CompanyId, std::string>, std::optional<std::string>> reasons;
    for (const WaitingAttempt& waiting : overdue) {
      auto task = find_task(db, waiting.company, waiting.task);
      // A confirm or a cancel got in first.
      if (!task || task->status.state != State::queued || task->attempts + 1 != waiting.attempt) continue;
      std::optional<std::string>& why = reasons[{task->company, task->requirements}];
      if (!why) why = scheduler_.waiting_reason(*task, now);
      const std::string message = fmt::format("it did not start within {} (queue_timeout_seconds): {}",
                                              format_duration(task->queue_timeout.value()),
                                              why.value_or("no worker that could run it took it in time"));
      end_in_queue(db, *task, State::timed_out, {reason::kQueueTimeout, message}, now);
    }
  });
}

}  // namespace trimus::coordinator
