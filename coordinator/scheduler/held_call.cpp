#include <algorithm>

#include "coordinator/scheduler/scheduler.h"

namespace trimus::coordinator {

Scheduler::HeldCall::HeldCall(Scheduler& scheduler, WorkerId worker, const protocol::Sync& call,
                              std::shared_ptr<LongPoll> poll, Deadline now)
    : scheduler_(scheduler),
      worker_(std::move(worker)),
      session_(call.session),
      claims_(call.claims),
      heartbeat_(call.heartbeat),
      policies_(call.policies),
      poll_(std::move(poll)) {
  const std::lock_guard lock(scheduler_.mutex_);
  Host& host = scheduler_.host_in_session(worker_, session_);
  // The worker has given up on an earlier call, whatever its connection seems to say.
  if (heartbeat_) {
    release_heartbeat(host);
    host.heartbeat = this;
  }
  if (!claims_) return;
  scheduler_.mark_seen(host, now);
  scheduler_.release_claim(host);
  if (call.room) scheduler_.set_room(host, *call.room);
  host.claim = this;
  scheduler_.park_if_claiming(host);
  scheduler_.match(host, now);
  scheduler_.settle(now);
}

Scheduler::HeldCall::~HeldCall() {
  const std::lock_guard lock(scheduler_.mutex_);
  let_go(scheduler_.known_host(worker_));
}

void Scheduler::HeldCall::let_go(Host& host) {
  if (host.claim == this) scheduler_.release_claim(host);
  if (host.heartbeat == this) host.heartbeat = nullptr;
}

std::optional<Scheduler::HeldCall::News> Scheduler::HeldCall::look(bool must_answer, Deadline now) {
  const std::lock_guard lock(scheduler_.mutex_);
  Host& host = scheduler_.host_in_session(worker_, session_);
  News news{.was_offered = !offered_.empty()};
  if (host.heartbeat == this) add_instructions(host, news);
  for (const TaskId& task : offered_) {
    // Its task may have gone since the wake.
    if (const auto open = scheduler_.offers_.find(task);
        open != scheduler_.offers_.end() && open->second.host == &host)
      news.offers.push_back({open->second.task.company, task, open->second.task.attempt});
  }
  const bool is_held = (!claims_ || host.claim == this) && (!heartbeat_ || host.heartbeat == this);
  if (is_held && !must_answer && !poll_->is_over() && news.stop.empty() && news.stale_policies.empty())
    return std::nullopt;

  news.host_has_left = host.heartbeat == this && poll_->client_is_gone();
  if (news.host_has_left) host.online_until = Deadline::min();
  let_go(host);
  if (poll_->client_is_gone() && !news.offers.empty()) {
    const auto is_undelivered = [&](const OpenOffer& open) {
      return std::ranges::count(news.offers, open.task.id, &protocol::Offer::task) > 0;
    };
    scheduler_.withdraw_offers(is_undelivered, now);
    news.offers.clear();
  }
  return news;
}

void Scheduler::HeldCall::add_instructions(Host& host, News& news) const {
  const protocol::Heartbeat& heartbeat = heartbeat_.value();
  for (auto& [id, run] : host.runs) {
    if (!run.cancel_requested || heartbeat.stopping.contains(id)) continue;
    // A run that the heartbeat omits may be newer than it, or one that the worker has no record of. Telling
    // it once serves the first, and spares the second a loop of instant replies.
    if (std::exchange(run.stop_announced, true) && !heartbeat.runs.contains(id)) continue;
    news.stop.push_back({id, reason::kCancelled});
  }
  for (const RunId& id : std::exchange(host.fenced, {})) {
    if (heartbeat.runs.contains(id) && !heartbeat.stopping.contains(id))
      news.stop.push_back({id, reason::kSuperseded});
  }
  if (host.kind() != HostKind::worker) return;
  for (const CompanyId& company : host.identity.companies) {
    const auto held = policies_.find(company);
    if (held == policies_.end() || held->second < scheduler_.policy_versions_[company])
      news.stale_policies.push_back(company);
  }
}

}  // namespace trimus::coordinator
