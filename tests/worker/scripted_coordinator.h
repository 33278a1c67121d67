#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "certs/authority.h"
#include "coordinator/http/server/server.h"
#include "shared/protocol/messages.h"

namespace trimus::test {

// What a coordinator has heard of one task's run.
struct HeardRun {
  std::optional<RunId> id;
  std::map<Stream, std::string> log;
  std::uint64_t log_size = 0;
  std::map<Denial, std::uint64_t> denials;
  std::optional<Outcome> outcome;

  std::string text(Stream stream) const { return log.contains(stream) ? log.at(stream) : ""; }
  // "failed exit_code", or "succeeded".
  std::string verdict() const;
};

// The coordinator's side of the protocol over real mutual TLS, with faults on request. It offers every task,
// whatever the worker has advertised.
class ScriptedCoordinator {
 public:
  static constexpr const char* kSecret = "the-invitation";
  // In place of a path, for the calls of protocol::Sync that start a run or have a heartbeat. That of
  // protocol::Report also stands for those that have a report.
  static constexpr const char* kStart = "start";
  static constexpr const char* kHeartbeat = "heartbeat";
  // Runs with no lock held, and may throw http::Error.
  using Hook = std::function<void()>;

  explicit ScriptedCoordinator(std::set<CompanyId> companies = {CompanyId::initial()});
  ~ScriptedCoordinator();

  std::string url() const;
  std::string fingerprint() const;

  // Like a crash and a restart: the session is forgotten, and the rest is kept.
  void go_away();
  void come_back();

  // For the next request to `path` only: before it takes effect, or between that and its reply.
  void before_next(const std::string& path, Hook hook);
  void after_next(const std::string& path, Hook hook);

  TaskId queue(std::string spec, const CompanyId& company = CompanyId::initial());
  void order_stop(const TaskId& task, const std::string& reason);
  // With `announce` false, the worker learns of it only when a run starts.
  void set_rules(const std::vector<std::string>& rules, bool announce = true);
  void withdraw_queued();
  void forget_log(const TaskId& task);
  void forget_run(const TaskId& task);

  HeardRun heard(const TaskId& task) const;
  // Throws if no outcome comes.
  HeardRun await_outcome(const TaskId& task) const;
  [[nodiscard]] bool await_output(const TaskId& task, const std::string& text) const;
  // The bodies of the requests to `path` so far.
  std::vector<std::string> requests(const std::string& path) const;
  protocol::Hello last_hello() const;
  // An empty one if none has come.
  protocol::Heartbeat last_heartbeat() const;
  // As last stated, less what has been offered or started since.
  int room() const;

 private:
  using Lock = std::unique_lock<std::mutex>;

  template <class Request, class Reply>
  void serve(Reply (ScriptedCoordinator::*handle)(const Request&, Lock&));
  void run_hook(std::map<std::string, Hook>& hooks, const std::string& path, Lock& lock);
  void require_session(const SessionId& session) const;

  protocol::JoinReply join(const protocol::Join& request, Lock& lock);
  protocol::HelloReply hello(const protocol::Hello& request, Lock& lock);
  protocol::SyncReply sync(const protocol::Sync& request, Lock& lock);
  void start_runs(const protocol::Sync& request, protocol::SyncReply& reply, Lock& lock);
  void hold(const protocol::Sync& request, protocol::SyncReply& reply, Lock& lock);
  protocol::ReportReply report(const protocol::Report& request, Lock& lock);

  const certs::Authority authority_;
  const std::set<CompanyId> companies_;
  std::uint16_t port_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  bool away_ = false;
  protocol::Room room_;
  std::size_t offered_ = 0;  // Of `offers_`.
  std::optional<SessionId> session_;
  std::deque<protocol::Offer> offers_;
  std::map<TaskId, std::string> specs_;
  std::map<TaskId, HeardRun> runs_;
  std::vector<protocol::Stop> stops_;
  protocol::Policy policy_{CompanyId::initial(), 1};
  std::uint64_t announced_version_ = 1;
  std::map<std::string, Hook> before_;
  std::map<std::string, Hook> after_;
  std::map<std::string, std::vector<std::string>> requests_;
  std::unique_ptr<http::Server> server_;
};

}  // namespace trimus::test
