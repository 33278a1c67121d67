#include "coordinator/offhost/dispatchers.h"

#include "coordinator/offhost/local_source.h"
#include "coordinator/store/dispatch_journal.h"
#include "shared/text/encoding.h"

namespace trimus::coordinator {

Dispatchers::Dispatchers(Store& store, Scheduler& scheduler, Lifecycle& lifecycle, const Limits& limits,
                         std::filesystem::path scratch_directory, Executor lambda)
    : store_(store),
      scheduler_(scheduler),
      lifecycle_(lifecycle),
      limits_(limits),
      scratch_directory_(std::move(scratch_directory)),
      lambda_(std::move(lambda)) {
  follow_lambda_users();
  lifecycle_.before_lambda_task([this](const CompanyId& company) { serve_lambda(company); });
}

Dispatchers::~Dispatchers() {
  lifecycle_.before_lambda_task({});
  detach();
}

void Dispatchers::detach() {
  const std::lock_guard lock(mutex_);
  detached_ = true;
  for (auto& [id, served] : served_) {
    if (served.dispatcher) served.dispatcher->detach();
  }
}

void Dispatchers::set_duty(const std::optional<CoordinatorId>& duty) {
  std::unique_lock lock(mutex_);
  if (duty_ == duty) return;
  duty_.reset();
  std::vector<std::unique_ptr<Dispatcher>> former;
  for (auto& [id, served] : served_) {
    if (served.dispatcher) former.emplace_back(std::move(served.dispatcher))->detach();
  }
  lock.unlock();
  former.clear();

  lock.lock();
  if (detached_) return;
  duty_ = duty;
  for (auto& [id, served] : served_) serve(served);
}

void Dispatchers::follow_lambda_users() {
  for (const CompanyId& company : lifecycle_.event_bus().lambda_users()) serve_lambda(company);
}

void Dispatchers::serve_lambda(const CompanyId& company) {
  // Stored runs name their host, so its id must come out the same after a restart.
  const WorkerId id = WorkerId::parse(sha256_hex("lambda/" + company.str()).substr(0, 32));
  put({.identity = {id, "lambda", {company}},
       .profile = HostProfile{.slots = static_cast<int>(limits_.lambda_calls) * kBusyLambdaAgents,
                              .kind = HostKind::lambda}},
      "the lambda dispatcher of " + company.str(), lambda_);
}

void Dispatchers::put_peer(const PeerHost& peer, Executor executor) {
  put({.identity = {peer.id, peer.name, {peer.company}},
       .profile = HostProfile{.slots = static_cast<int>(limits_.peer_runs),
                              .paused = peer.unreachable,
                              .kind = HostKind::peer,
                              .peer = peer.name},
       .granted_tags = peer.tags},
      "the dispatcher for the peer " + peer.name, std::move(executor));
}

void Dispatchers::put(const Worker& host, std::string name, Executor executor) {
  const std::lock_guard lock(mutex_);
  if (detached_) return;
  Served& served =
      served_.try_emplace(host.identity.id, Served{host, std::move(name), std::move(executor)}).first->second;
  served.host = host;
  serve(served);
}

void Dispatchers::serve(Served& served) {
  const Worker& host = served.host;
  scheduler_.worker_enrolled(host);
  if (served.dispatcher || !duty_) return;
  served.dispatcher = std::make_unique<Dispatcher>(
      store_,
      Dispatcher::Options{served.company(), host.identity.id, served.name, host.profile.value().slots,
                          scratch_directory_, *duty_},
      make_local_source(store_, scheduler_, lifecycle_, limits_, host), served.executor);
}

std::set<WorkerId> Dispatchers::peers() {
  const std::lock_guard lock(mutex_);
  std::set<WorkerId> ids;
  for (const auto& [id, served] : served_) {
    if (served.host.profile.value().kind == HostKind::peer) ids.insert(id);
  }
  return ids;
}

void Dispatchers::remove_peer(const WorkerId& id) {
  std::unique_lock lock(mutex_);
  auto removed = served_.extract(id);
  if (!removed) return;
  Served& served = removed.mapped();
  scheduler_.worker_removed(id, Clock::now());
  lock.unlock();

  // Short, since the admin waits for it, and so may the thread that renews this coordinator's lease.
  constexpr std::chrono::seconds kTimeToCancel{5};
  if (served.dispatcher) served.dispatcher->stop_runs(StopCause::revoked, Clock::now() + kTimeToCancel);
  served.dispatcher.reset();
  store_.write([&](Transaction& db) {
    lifecycle_.give_up_runs(db, id, Clock::now());
    lifecycle_.end_stranded_replies(db, id, Clock::now());
    delete_journal(db, served.company(), id);
  });
}

}  // namespace trimus::coordinator
