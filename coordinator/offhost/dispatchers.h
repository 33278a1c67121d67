#pragma once

#include <map>
#include <mutex>

#include "coordinator/offhost/dispatcher.h"
#include "coordinator/tasks/lifecycle.h"

namespace trimus::coordinator {

// A peer that this coordinator dials, as the scheduler sees it. It has no row among the workers.
struct PeerHost {
  CompanyId company;
  WorkerId id;  // Runs and replies name it, so it is the same after a restart.
  std::string name;
  TagSet tags;
  std::optional<std::string> unreachable;  // The cause. While it is set, its tasks stay queued.
};

// The dispatchers of this coordinator's own queue: one for each company that uses `lambda`, and one for each
// peer that can be dialled. Any thread may call it, but not from inside a store's job or hook.
class Dispatchers {
 public:
  // None runs until it has the duty. The peers are the caller's to put, within a lease of the start.
  Dispatchers(Store& store, Scheduler& scheduler, Lifecycle& lifecycle, const Limits& limits,
              std::filesystem::path scratch_directory, Executor lambda);
  // Leaves the runs in progress to the next process.
  ~Dispatchers();

  // Of the coordinators that share a database, one has the duty to dispatch, under that id. The others only
  // enrol the hosts, so that they can admit and explain their tasks. One thread at a time may call it.
  void set_duty(const std::optional<CoordinatorId>& duty);
  // Serves the companies that have used `lambda` through any coordinator.
  void follow_lambda_users();

  // Starts its dispatcher, or takes a change of its tags or health. The first executor stays, so it should
  // look up the peer's address and credential for each run.
  void put_peer(const PeerHost& peer, Executor executor);
  // Gives its runs a few seconds to cancel their tasks there, and ends them as `peer_revoked`. It may be put
  // again. An unknown one is ignored.
  void remove_peer(const WorkerId& id);
  std::set<WorkerId> peers();

  // Begins what the destructor does, without waiting. Nothing is started after it.
  void detach();

  // For a Dispatcher that claims from another instance.
  const std::filesystem::path& scratch_directory() const { return scratch_directory_; }

 private:
  struct Served {
    Worker host;
    std::string name;
    Executor executor;
    std::unique_ptr<Dispatcher> dispatcher;  // Only with the duty.

    const CompanyId& company() const { return *host.identity.companies.begin(); }
  };

  void serve_lambda(const CompanyId& company);
  void put(const Worker& host, std::string name, Executor executor);
  // Needs the mutex held.
  void serve(Served& served);

  Store& store_;
  Scheduler& scheduler_;
  Lifecycle& lifecycle_;
  const Limits limits_;
  const std::filesystem::path scratch_directory_;
  const Executor lambda_;
  std::mutex mutex_;
  bool detached_ = false;
  std::optional<CoordinatorId> duty_;
  std::map<WorkerId, Served> served_;
};

}  // namespace trimus::coordinator
