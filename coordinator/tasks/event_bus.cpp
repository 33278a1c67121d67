#include "coordinator/tasks/event_bus.h"

#include "coordinator/tasks/task_meters.h"
#include "shared/log/log.h"
#include "shared/log/log_subject.h"

namespace trimus::coordinator {
struct Bulletin::Applier {
  Bulletin& bulletin;
  Deadline now;
  Scheduler& scheduler = bulletin.scheduler_;

  void operator()(const news::TaskSubmitted& news) const {
    scheduler.task_queued(news.task, now);
    bulletin.note_adapter(news.task);
  }
  void operator()(const news::TaskEndedInQueue& news) const {
    scheduler.task_left_queue(news.task, now);
    bulletin.endings_.notify(news.task.id);
    bulletin.logs_.notify(news.task.id);
  }
  void operator()(const news::RunStarted& news) const {
    scheduler.run_started(news.task, news.run, now);
    bulletin.logs_.notify(news.task.id);
  }
  void operator()(const news::RunEnded& news) const {
    scheduler.run_ended(news.run, now);
    if (has_ended(news.task.status.state)) {
      bulletin.endings_.notify(news.task.id);
    } else {
      scheduler.task_queued(news.task, now);
    }
    bulletin.logs_.notify(news.task.id);
  }
  void operator()(const news::CancelRequested& news) const { scheduler.cancel_requested(news.run); }
  void operator()(const news::FencedRunReported& news) const { scheduler.fenced_run_reported(news.run, now); }
  void operator()(const news::LogChanged& news) const { bulletin.logs_.notify(news.task); }
  void operator()(const news::HostEnrolled& news) const {
    bulletin.enrolled_.insert(news.host.identity.id);
    scheduler.worker_enrolled(news.host, now);
  }
  void operator()(const news::HostRevoked& news) const { scheduler.shut_out(news.host, now); }
  void operator()(const news::HostRemoved& news) const {
    bulletin.enrolled_.erase(news.host);
    scheduler.worker_removed(news.host, now);
  }
  void operator()(const news::TagsProtected& news) const { scheduler.tags_protected(news.names, now); }
  void operator()(const news::ShareChanged& news) const {
    scheduler.share_changed(news.company, news.share, now);
  }
  void operator()(const news::PolicyChanged& news) const {
    scheduler.policy_changed(news.company, news.version);
  }
  void operator()(const news::SessionOpened& news) const {
    scheduler.session_opened_elsewhere(news.host, news.session, news.seat, news.profile, now);
  }
  void operator()(const news::Renewed& news) const {
    scheduler.renewed_elsewhere(news.host, news.session, news.runs, now);
  }
  void operator()(const news::Offered& news) const { scheduler.offered_elsewhere(news.host, news.task, now); }
  void operator()(const news::WentOffline& news) const { scheduler.went_offline_elsewhere(news.host); }
  void operator()(const news::Prompted& news) const { scheduler.prompt(news.host); }
  void operator()(const news::CopyRefused& news) const {
    scheduler.copy_refused_elsewhere(news.host, news.seat, news.address);
  }
  void operator()(const news::PeersChanged& /*news*/) const { bulletin.dispatch_news_.set(); }
};

Bulletin::Bulletin(Store& store, Scheduler& scheduler, Deadline now)
    : store_(store), scheduler_(scheduler), meters_(std::make_unique<TaskMeters>()) {
  store_.follow({.load =
                     [this, first = std::optional(now)](Snapshot& db) mutable {
                       load(db, std::exchange(first, std::nullopt).value_or(Clock::now()));
                     },
                 .hear =
                     [this](std::string_view line) {
                       std::visit(Applier{*this, Clock::now()}, news::from_line(line));
                     }});
}

Bulletin::~Bulletin() { store_.follow({}); }

void Bulletin::announce(Transaction& db, news::News news, Deadline now) {
  tell_others(db, news);
  db.after_commit([this, news = std::move(news), now] {
    record(news);
    std::visit(Applier{*this, now}, news);
  });
}

void Bulletin::tell_others(Transaction& db, const news::News& news) {
  db.tell_others([&] { return news::to_line(news); });
}

std::set<CompanyId> Bulletin::lambda_users() {
  const std::lock_guard lock(lambda_mutex_);
  return lambda_users_;
}

void Bulletin::note_adapter(const Task& task) {
  if (task.adapter != Adapter::lambda) return;
  const std::lock_guard lock(lambda_mutex_);
  if (lambda_users_.insert(task.company).second) dispatch_news_.set();
}

void Bulletin::load(Snapshot& db, Deadline now) {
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
    Applier{*this, now}(news::HostEnrolled{std::move(worker)});
  }
  for (const WorkerId& worker : removed) Applier{*this, now}(news::HostRemoved{worker});

  for (const Company& company : companies) load_company(db, company.id, now);
  endings_.notify_all();
  logs_.notify_all();
  dispatch_news_.set();
}

void Bulletin::load_company(Snapshot& db, const CompanyId& company, Deadline now) {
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

void Bulletin::record(const news::News& news) {
  if (const auto* submitted = std::get_if<news::TaskSubmitted>(&news)) {
    const Task& task = submitted->task;
    meters_->task_submitted(task);
    const log::About about({task.company, task.id});
    log::debug("task {} is queued", task.id.str());
  } else if (const auto* unstarted = std::get_if<news::TaskEndedInQueue>(&news)) {
    meters_->task_ended(unstarted->task);
  } else if (const auto* started = std::get_if<news::RunStarted>(&news)) {
    const Run& run = started->run;
    meters_->run_started(started->task, run);
    const log::About about({run.company, run.task, run.id});
    log::debug("attempt {} of task {} starts on {}", run.attempt, run.task.str(), run.worker_name);
  } else if (const auto* ended = std::get_if<news::RunEnded>(&news)) {
    const Run& run = ended->run;
    meters_->run_ended(run);
    if (has_ended(ended->task.status.state)) meters_->task_ended(ended->task);
    const log::About about({run.company, run.task, run.id});
    log::debug("attempt {} of task {} ends: {}", run.attempt, run.task.str(), to_string(run.status.state));
  }
}

}  // namespace trimus::coordinator
