#include "coordinator/tasks/event_bus.h"

#include "coordinator/tasks/task_meters.h"
#include "shared/log/log.h"
#include "shared/log/log_subject.h"

namespace trimus::coordinator {
struct EventBus::Applier {
  EventBus& event_bus;
  Deadline now;
  Scheduler& scheduler = event_bus.scheduler_;

  void operator()(const events::TaskSubmitted& event) const {
    scheduler.task_queued(event.task, now, {}, event.source);
    event_bus.note_adapter(event.task);
  }
  void operator()(const events::TaskEndedInQueue& event) const {
    scheduler.task_left_queue(event.task, now);
    event_bus.endings_.notify(event.task.id);
    event_bus.logs_.notify(event.task.id);
  }
  void operator()(const events::RunStarted& event) const {
    scheduler.run_started(event.task, event.run, now, event.source);
    event_bus.logs_.notify(event.task.id);
  }
  void operator()(const events::RunEnded& event) const {
    scheduler.run_ended(event.run, now);
    if (has_ended(event.task.status.state)) {
      event_bus.endings_.notify(event.task.id);
    } else {
      scheduler.task_queued(event.task, now);
    }
    event_bus.logs_.notify(event.task.id);
  }
  void operator()(const events::CancelRequested& event) const { scheduler.cancel_requested(event.run); }
  void operator()(const events::FencedRunReported& event) const {
    scheduler.fenced_run_reported(event.run, now);
  }
  void operator()(const events::LogChanged& event) const { event_bus.logs_.notify(event.task); }
  void operator()(const events::HostEnrolled& event) const {
    event_bus.enrolled_.insert(event.host.identity.id);
    scheduler.worker_enrolled(event.host, now);
  }
  void operator()(const events::HostRevoked& event) const { scheduler.shut_out(event.host, now); }
  void operator()(const events::HostRemoved& event) const {
    event_bus.enrolled_.erase(event.host);
    scheduler.worker_removed(event.host, now);
  }
  void operator()(const events::TagsProtected& event) const { scheduler.tags_protected(event.names, now); }
  void operator()(const events::ShareChanged& event) const {
    scheduler.share_changed(event.company, event.share, now);
  }
  void operator()(const events::PolicyChanged& event) const {
    scheduler.policy_changed(event.company, event.version);
  }
  void operator()(const events::PeersChanged& /*event*/) const { event_bus.dispatch_changed_.set(); }
  // What a host did at another coordinator.
  void operator()(const auto& event) const { scheduler.apply(event, now); }
};

EventBus::EventBus(Store& store, Scheduler& scheduler, Deadline now)
    : store_(store), scheduler_(scheduler), meters_(std::make_unique<TaskMeters>()) {
  store_.follow({.load =
                     [this, first = std::optional(now)](Snapshot& db) mutable {
                       load(db, std::exchange(first, std::nullopt).value_or(Clock::now()));
                     },
                 .hear =
                     [this](std::string_view line) {
                       std::visit(Applier{*this, Clock::now()}, events::from_line(line));
                     }});
}

EventBus::~EventBus() { store_.follow({}); }

void EventBus::publish(Transaction& db, events::Event event, Deadline now) {
  tell_others(db, event);
  db.after_commit([this, event = std::move(event), now] {
    record(event);
    std::visit(Applier{*this, now}, event);
  });
}

void EventBus::tell_others(Transaction& db, const events::Event& event) {
  db.tell_others([&] { return events::to_line(event); });
}

std::set<CompanyId> EventBus::lambda_users() {
  const std::lock_guard lock(lambda_mutex_);
  return lambda_users_;
}

void EventBus::note_adapter(const Task& task) {
  if (task.adapter != Adapter::lambda) return;
  const std::lock_guard lock(lambda_mutex_);
  if (lambda_users_.insert(task.company).second) dispatch_changed_.set();
}

void EventBus::load(Snapshot& db, Deadline now) {
  scheduler_.forget();
  const std::vector<Company> companies = list_companies(db);
  for (const Company& company : companies) {
    scheduler_.policy_changed(company.id, company.policy_version);
    scheduler_.share_changed(company.id, company.share, now);
  }
  scheduler_.tags_protected(list_protected_tags(db), now);

  std::set<WorkerId> removed = enrolled_;
  for (Worker& worker : list_workers(db)) {
    removed.erase(worker.identity.id);
    Applier{*this, now}(events::HostEnrolled{std::move(worker)});
  }
  for (const WorkerId& worker : removed) Applier{*this, now}(events::HostRemoved{worker});

  for (const Company& company : companies) load_company(db, company.id, now);
  endings_.notify_all();
  logs_.notify_all();
  dispatch_changed_.set();
}

void EventBus::load_company(Snapshot& db, const CompanyId& company, Deadline now) {
  for (const Run& run : list_fenced_runs(db, company))
    scheduler_.fenced_run_found(find_task(db, company, run.task).value(), run);
  for_each_task(db, company, State::running, [&](const Task& task) {
    scheduler_.run_started(task, find_attempt(db, task, task.attempts).value(), now);
    note_adapter(task);
  });
  // Only here does the wall clock bear on a queue timeout: nothing else can tell how long we were away.
  const Timestamp wall_time = wall_now();
  for_each_task(db, company, State::queued, [&](const Task& task) {
    scheduler_.task_queued(task, now, wall_time - std::min(task.queued_at(), wall_time));
    note_adapter(task);
  });
}

void EventBus::record(const events::Event& event) {
  if (const auto* submitted = std::get_if<events::TaskSubmitted>(&event)) {
    const Task& task = submitted->task;
    meters_->task_submitted(task);
    const log::About about({task.company, task.id});
    log::debug("task {} is queued", task.id.str());
  } else if (const auto* unstarted = std::get_if<events::TaskEndedInQueue>(&event)) {
    meters_->task_ended(unstarted->task);
  } else if (const auto* started = std::get_if<events::RunStarted>(&event)) {
    const Run& run = started->run;
    meters_->run_started(started->task, run);
    const log::About about({run.company, run.task, run.id});
    log::debug("attempt {} of task {} starts on {}", run.attempt, run.task.str(), run.worker_name);
  } else if (const auto* ended = std::get_if<events::RunEnded>(&event)) {
    const Run& run = ended->run;
    meters_->run_ended(run);
    if (has_ended(ended->task.status.state)) meters_->task_ended(ended->task);
    const log::About about({run.company, run.task, run.id});
    log::debug("attempt {} of task {} ends: {}", run.attempt, run.task.str(), to_string(run.status.state));
  }
}

}  // namespace trimus::coordinator
