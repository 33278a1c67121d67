#pragma once

#include <atomic>

#include "coordinator/offhost/dispatchers.h"
#include "coordinator/store/accounts.h"
#include "coordinator/tasks/housekeeping.h"
#include "shared/os/files.h"
#include "tests/coordinator/test_store.h"
#include "tests/support/expectations.h"
#include "tests/support/worker_calls.h"

namespace trimus::coordinator {

// The real store, scheduler, lifecycle and dispatchers, with the test's own executors. The companies `a` and
// `b` each have an agent `fn` for `lambda`.
class DispatchFixture : public testing::Test {
 protected:
  DispatchFixture();

  // Starts the coordinator's memory, or stops it and starts it again.
  void start(Executor lambda = succeed);
  void stop() { memory_.reset(); }
  Scheduler& scheduler() { return memory_->scheduler; }
  Lifecycle& lifecycle() { return memory_->lifecycle; }
  Dispatchers& dispatchers() { return memory_->dispatchers; }

  static Outcome succeed(Job& job);
  // Saves "begun", and returns when it is stopped.
  Outcome hang(Job& job);
  Executor hanging();
  PeerHost peer(const std::string& name, TagSet tags = {}) const;
  // A host with a certificate, which has said hello. With a profile of its own, it is a peer that joined.
  WorkerIdentity enrol(const std::string& name, const HostProfile& claimed,
                       const std::optional<HostProfile>& fixed = {});
  std::optional<protocol::Offer> claim(const WorkerIdentity& host);

  // `fields` are TOML.
  void define_agent(const CompanyId& company, const std::string& name, const std::string& fields);
  void set_secret(const std::string& name, const std::string& value);
  TaskId submit(const std::string& fields, const std::optional<CompanyId>& company = {});
  // The message, or "(accepted)".
  std::string refusal_of(const std::string& fields);

  Task stored(const TaskId& id, const std::optional<CompanyId>& company = {});
  Task await_end(const TaskId& id, const std::optional<CompanyId>& company = {});
  std::string failure_of(const TaskId& id);
  coordinator::Run last_run(const TaskId& id);
  std::string log_of(const TaskId& id);
  std::string waiting_reason(const TaskId& id);

  const CompanyId a_ = CompanyId::parse("a");
  const CompanyId b_ = CompanyId::parse("b");
  const Token admin_{.id = TokenId::generate(), .name = "root", .role = Role::instance_operator};
  const CoordinatorId coordinator_ = CoordinatorId::generate();
  const SessionId session_ = SessionId::generate();
  const EncryptionKey key_ = EncryptionKey::generate();
  TemporaryDirectory directory_;
  TestStore place_{directory_.path() / "trimus.db"};
  Store store_{place_.connect()};
  Limits limits_;
  LeaseTerms terms_;
  std::atomic<int> hanging_ = 0;  // How many have begun.
  std::atomic<StopCause> last_cause_ = StopCause::superseded;

 private:
  struct Memory {
    Memory(DispatchFixture& test, Executor lambda);
    Scheduler scheduler;
    Lifecycle lifecycle;
    Dispatchers dispatchers;
  };
  std::optional<Memory> memory_;
};

}  // namespace trimus::coordinator
