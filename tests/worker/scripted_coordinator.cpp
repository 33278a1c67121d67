#include "tests/worker/scripted_coordinator.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "certs/certificate.h"
#include "tests/support/expectations.h"

namespace trimus::test {

using namespace std::chrono_literals;

std::string HeardRun::verdict() const {
  if (!outcome) return "no outcome";
  return std::string(to_string(outcome->state)) + (outcome->failure ? " " + outcome->failure->reason : "");
}

ScriptedCoordinator::ScriptedCoordinator(std::set<CompanyId> companies)
    : authority_(certs::Authority::create(wall_now())), companies_(std::move(companies)) {
  come_back();
}

ScriptedCoordinator::~ScriptedCoordinator() { go_away(); }

std::string ScriptedCoordinator::url() const { return "https://127.0.0.1:" + std::to_string(port_); }

std::string ScriptedCoordinator::fingerprint() const {
  return "sha256:" + certs::fingerprint(authority_.certificate_pem());
}

void ScriptedCoordinator::go_away() {
  {
    const Lock lock(mutex_);
    away_ = true;
    session_.reset();
    changed_.notify_all();
  }
  if (server_) server_->stop();
  server_.reset();
}

template <class Request, class Reply>
void ScriptedCoordinator::serve(Reply (ScriptedCoordinator::*handle)(const Request&, Lock&)) {
  server_->route("POST", Request::kPath, [this, handle](http::Request& request) {
    if (!std::is_same_v<Request, protocol::Join> && !request.client_certificate()) {
      throw http::Error(401, "unauthenticated", "no certificate");
    }
    request.mark_authenticated("the worker");
    const std::string body = request.read_body(2 * protocol::Report::kMaxLogBytes);
    const Json json = parse_json(body);
    Lock lock(mutex_);
    requests_[Request::kPath].push_back(body);
    run_hook(before_, Request::kPath, lock);
    const Reply reply = (this->*handle)(Request::read(Field(json)), lock);
    run_hook(after_, Request::kPath, lock);
    return http::json_response(reply.to_json());
  });
}

void ScriptedCoordinator::come_back() {
  server_ = std::make_unique<http::Server>(
      http::ServerOptions{.listen = {.host = "127.0.0.1", .port = port_},
                          .identity = authority_.issue_server({"127.0.0.1"}, wall_now(), 24h),
                          .client_authorities_pem = authority_.certificate_pem()});
  port_ = server_->port();
  serve(&ScriptedCoordinator::join);
  serve(&ScriptedCoordinator::hello);
  serve(&ScriptedCoordinator::sync);
  serve(&ScriptedCoordinator::report);
  away_ = false;
  server_->start();
}

void ScriptedCoordinator::run_hook(std::map<std::string, Hook>& hooks, const std::string& path, Lock& lock) {
  const auto entry = hooks.extract(path);
  if (!entry) return;
  lock.unlock();
  entry.mapped()();
  lock.lock();
}

void ScriptedCoordinator::require_session(const SessionId& session) const {
  if (away_) throw http::Error(503, "stopping", "going away");
  if (session_ != session) throw http::Error(409, protocol::code::kHelloRequired, "say hello");
}

protocol::JoinReply ScriptedCoordinator::join(const protocol::Join& request, Lock& /*lock*/) {
  if (request.secret != kSecret) throw http::Error(401, "unauthenticated", "no such invitation");
  const WorkerId worker = WorkerId::generate();
  return {worker, request.name, companies_,
          authority_.issue_worker(request.certificate_request_pem, worker, wall_now(), 24h),
          authority_.certificate_pem()};
}

protocol::HelloReply ScriptedCoordinator::hello(const protocol::Hello& request, Lock& /*lock*/) {
  if (session_ != request.session) room_ = {};
  if (!away_) session_ = request.session;
  changed_.notify_all();
  return {.lease = 2s, .policies = {policy_}};
}

protocol::SyncReply ScriptedCoordinator::sync(const protocol::Sync& request, Lock& lock) {
  require_session(request.session);
  protocol::SyncReply reply;
  for (const protocol::Report& one : request.reports) {
    auto& log_size = reply.log_sizes.emplace_back();
    try {
      // Sent by itself, it meets the hook.
      if (!before_.contains(protocol::Report::kPath)) log_size = report(one, lock).log_size;
    } catch (const http::Error&) {
      // Ignored: it has no size.
    }
  }
  if (request.room && request.room->number >= room_.number) {
    room_ = *request.room;
    offered_ = 0;
    changed_.notify_all();
  }
  start_runs(request, reply, lock);
  if (!request.reports.empty()) run_hook(after_, protocol::Report::kPath, lock);
  if (request.heartbeat) hold(request, reply, lock);
  return reply;
}

void ScriptedCoordinator::start_runs(const protocol::Sync& request, protocol::SyncReply& reply, Lock& lock) {
  if (request.free_runs.empty()) return;
  const int slots = std::exchange(room_.slots, 0);
  if (!offers_.empty()) run_hook(before_, kStart, lock);
  for (const protocol::FreeRun& free : request.free_runs) {
    auto entry = std::ranges::find_if(runs_, [&](const auto& known) { return known.second.id == free.run; });
    if (entry == runs_.end()) {
      if (std::ssize(reply.starts) >= slots || offers_.empty() || offers_.front().company != free.company)
        continue;
      entry = runs_.insert_or_assign(offers_.front().task, HeardRun{.id = free.run}).first;
      offers_.pop_front();
    }
    reply.starts.push_back({free.run, entry->first, {.spec = specs_.at(entry->first)}});
    if (request.policies.at(policy_.company) < policy_.version)
      reply.starts.back().assignment.policy = policy_;
  }
  room_.slots = slots - static_cast<int>(reply.starts.size());
  if (reply.starts.empty()) return;
  requests_[kStart].push_back(to_text(request.to_json()));
  run_hook(after_, kStart, lock);
}

void ScriptedCoordinator::hold(const protocol::Sync& request, protocol::SyncReply& reply, Lock& lock) {
  requests_[kHeartbeat].push_back(to_text(request.heartbeat->to_json()));
  run_hook(before_, kHeartbeat, lock);
  const auto is_stale = [&] { return request.policies.at(policy_.company) < announced_version_; };
  const auto can_offer = [&] { return room_.slots > 0 && offered_ < offers_.size(); };
  changed_.wait_for(lock, 500ms, [&] {
    return session_ != request.session || !stops_.empty() || is_stale() || can_offer();
  });
  require_session(request.session);
  for (; can_offer(); --room_.slots) reply.offers.push_back(offers_[offered_++]);
  reply.stop = std::exchange(stops_, {});
  if (is_stale()) reply.policies = {policy_};
}

protocol::ReportReply ScriptedCoordinator::report(const protocol::Report& request, Lock& /*lock*/) {
  const auto entry =
      std::ranges::find_if(runs_, [&](const auto& known) { return known.second.id == request.run; });
  if (entry == runs_.end()) throw http::Error(404, protocol::code::kUnknownRun, "no such run");
  HeardRun& run = entry->second;
  if (!request.chunks.empty() && request.chunks.front().offset > run.log_size) return {run.log_size};
  for (const LogChunk& chunk : request.chunks) {
    if (chunk.end() <= run.log_size) continue;
    run.log[chunk.stream] += chunk.data.substr(run.log_size - chunk.offset);
    run.log_size = chunk.end();
  }
  for (const DenialTally& tally : request.denials) run.denials[tally.denial] = tally.count;
  if (!run.outcome) run.outcome = request.outcome;
  return {run.log_size};
}

void ScriptedCoordinator::before_next(const std::string& path, Hook hook) {
  const Lock lock(mutex_);
  before_[path] = std::move(hook);
}

void ScriptedCoordinator::after_next(const std::string& path, Hook hook) {
  const Lock lock(mutex_);
  after_[path] = std::move(hook);
}

void ScriptedCoordinator::withdraw_queued() {
  const Lock lock(mutex_);
  offers_.clear();
}

int ScriptedCoordinator::room() const {
  const Lock lock(mutex_);
  return room_.slots;
}

TaskId ScriptedCoordinator::queue(std::string spec, const CompanyId& company) {
  const Lock lock(mutex_);
  TaskId task = TaskId::generate();
  specs_[task] = std::move(spec);
  offers_.push_back({company, task});
  changed_.notify_all();
  return task;
}

void ScriptedCoordinator::order_stop(const TaskId& task, const std::string& reason) {
  const Lock lock(mutex_);
  stops_.push_back({runs_.at(task).id.value(), reason});
  changed_.notify_all();
}

void ScriptedCoordinator::set_rules(const std::vector<std::string>& rules, bool announce) {
  const Lock lock(mutex_);
  policy_.rules.clear();
  for (const std::string& rule : rules) policy_.rules.push_back(EgressRule::parse(rule));
  ++policy_.version;
  if (announce) announced_version_ = policy_.version;
  changed_.notify_all();
}

void ScriptedCoordinator::forget_log(const TaskId& task) {
  const Lock lock(mutex_);
  runs_[task] = {.id = runs_[task].id};
}

void ScriptedCoordinator::forget_run(const TaskId& task) {
  const Lock lock(mutex_);
  runs_.erase(task);
}

HeardRun ScriptedCoordinator::heard(const TaskId& task) const {
  const Lock lock(mutex_);
  return runs_.contains(task) ? runs_.at(task) : HeardRun{};
}

HeardRun ScriptedCoordinator::await_outcome(const TaskId& task) const {
  if (!eventually([&] { return heard(task).outcome.has_value(); }))
    throw std::runtime_error("no outcome came");
  return heard(task);
}

bool ScriptedCoordinator::await_output(const TaskId& task, const std::string& text) const {
  return eventually([&] { return heard(task).text(Stream::out).find(text) != std::string::npos; });
}

std::vector<std::string> ScriptedCoordinator::requests(const std::string& path) const {
  const Lock lock(mutex_);
  return requests_.contains(path) ? requests_.at(path) : std::vector<std::string>{};
}

protocol::Hello ScriptedCoordinator::last_hello() const {
  const Json json = parse_json(requests(protocol::Hello::kPath).back());
  return protocol::Hello::read(Field(json));
}

protocol::Heartbeat ScriptedCoordinator::last_heartbeat() const {
  const std::vector<std::string> all = requests(kHeartbeat);
  if (all.empty()) return {};
  const Json json = parse_json(all.back());
  return protocol::Heartbeat::read(Field(json));
}

}  // namespace trimus::test
