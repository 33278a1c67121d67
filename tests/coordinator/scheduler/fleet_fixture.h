#pragma once

#include <future>

#include "coordinator/store/accounts.h"
#include "coordinator/tasks/housekeeping.h"
#include "shared/os/files.h"
#include "tests/coordinator/test_store.h"
#include "tests/support/expectations.h"
#include "tests/support/worker_calls.h"

namespace trimus::coordinator {

// A sandbox host with this many GPUs, and slots to spare.
HostProfile gpu_host(int gpus);
HostProfile plain_host(TagSet tags = {}, int slots = 100);

// The real store, scheduler and lifecycle, with no network between them and time passed in. The companies
// `a` and `b` exist, and a host serves both unless it is told otherwise.
class FleetFixture : public testing::Test {
 protected:
  struct Member {
    WorkerIdentity identity;
    HostProfile profile;
    SessionId session = SessionId::generate();
  };
  struct Started {
    CompanyId company;
    TaskId task;
    RunId run;
    WorkerIdentity worker;
  };
  using Claim = std::future<std::optional<protocol::Offer>>;

  FleetFixture();

  Scheduler& scheduler() { return memory_->scheduler; }
  Lifecycle& lifecycle() { return memory_->lifecycle; }
  // Every host is offline until it says hello again.
  void restart() { memory_.emplace(store_, now_); }
  // In steps, as a running coordinator sees it pass.
  void pass(std::chrono::seconds time);

  Member enrol(const std::string& name, HostProfile profile, const std::set<CompanyId>& companies = {});
  void hello(const Member& host);
  // Saves the change, and tells the scheduler.
  void steer(const Member& host, const TagSet& granted, bool draining);
  void set_share(const CompanyId& company, const Share& share);

  // `fields` is TOML.
  TaskId submit(const CompanyId& company, const std::string& fields = "");
  Task stored(const CompanyId& company, const TaskId& id);

  std::optional<protocol::Offer> claim(const Member& host);
  // Returns once the claim is held.
  Claim park(const Member& host);
  static std::optional<TaskId> answer_to(Claim& claim);
  Started confirm(const Member& host, const protocol::Offer& offer);
  Started start_next(const Member& host) { return confirm(host, claim(host).value()); }
  void finish(const Started& started, State state = State::succeeded);

  // The kinds of a host's obstacles, with commas between.
  std::string kinds(const CompanyId& company, const TaskId& task, const Member& host);
  std::string reason(const CompanyId& company, const TaskId& task);

  const CompanyId a_ = CompanyId::parse("a");
  const CompanyId b_ = CompanyId::parse("b");
  TemporaryDirectory directory_;
  TestStore place_{directory_.path() / "trimus.db"};
  Store store_{place_.connect()};
  Deadline now_ = Clock::now();
  std::chrono::hours wall_clock_error_{0};

 private:
  // What dies with a coordinator's process.
  struct Memory {
    Memory(Store& store, Deadline now)
        : lifecycle(store, scheduler, EncryptionKey::generate(), {}, now),
          housekeeping(store, scheduler, lifecycle, {}, now) {}
    Scheduler scheduler{LeaseTerms{}};
    Lifecycle lifecycle;
    Housekeeping housekeeping;
  };

  std::optional<Memory> memory_;
};

}  // namespace trimus::coordinator
