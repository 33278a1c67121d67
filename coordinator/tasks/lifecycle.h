#pragma once

#include "coordinator/model/limits.h"
#include "coordinator/store/encryption_key.h"
#include "coordinator/tasks/drafts.h"
#include "coordinator/tasks/event_bus.h"

namespace trimus::coordinator {

// Every change of a task's state. Each is one write to the store, whose events the EventBus passes on after
// its commit. Any thread may call it. Refusals are http::Error or InvalidInput, and after a StoreError the
// call may be repeated.
class Lifecycle {
 public:
  struct Submission {
    Task task;
    bool is_new = true;
    std::string spec;  // As it was stored, if the task is new.
  };

  // Fills the scheduler from the store. Each running task starts with a whole lease.
  Lifecycle(Store& store, Scheduler& scheduler, EncryptionKey key, const Limits& limits, Deadline now,
            Guardrails guardrails = {});

  // If the task is new, `also` joins the write that adds it, and may throw to undo that.
  Submission submit(const CompanyId& company, Draft draft, Deadline now,
                    const std::function<void(Transaction&, const Task&)>& also = {});
  // A task that has ended, or is being cancelled, is left as it is. Otherwise `also` joins the write.
  Task cancel(const CompanyId& company, const TaskId& id, const std::function<void(Transaction&)>& also = {});

  // For the write that revokes a token: cancels its unfinished tasks, and says how many.
  std::size_t cancel_tasks_of(Transaction& db, const Token& token);
  // Gives up its runs and ends its polls. False, and nothing changes, if it was revoked already.
  bool revoke_worker(Transaction& db, const WorkerId& worker, Deadline now);
  // For the write that removes a worker or a peer: fails the queued replies that only it could have run.
  void end_stranded_replies(Transaction& db, const WorkerId& holder, Deadline now);

  // Ends the runs of a host that has been shut out.
  void give_up_runs(Transaction& db, const WorkerId& host, Deadline now);
  // It is called on the submitter's thread, so that a company's dispatcher need not run until it is wanted.
  // Set it while nothing is being submitted.
  void before_lambda_task(std::function<void(const CompanyId&)> hook) {
    before_lambda_task_ = std::move(hook);
  }

  protocol::HelloReply hello(const WorkerIdentity& worker, protocol::Hello hello, Deadline now,
                             const std::string& address = {});
  // Comes before a poll, and notices a session that was taken for dead.
  void note_caller(const WorkerId& worker, const SessionId& session, const std::string& address);
  std::optional<protocol::Offer> claim(const WorkerId& worker, const SessionId& session, const LongPoll& poll,
                                       Deadline now);
  protocol::ConfirmReply confirm(const WorkerIdentity& worker, const protocol::Confirm& confirm,
                                 Deadline now);
  protocol::ReportReply report(const WorkerIdentity& worker, protocol::Report report, Deadline now);
  protocol::HeartbeatReply heartbeat(const WorkerIdentity& worker, const protocol::Heartbeat& heartbeat,
                                     const LongPoll& poll, Deadline now);
  // Makes the hosts of other coordinators renew now, so that this one learns who is online.
  void call_the_roll();
  // Gives up the runs whose workers have been silent for too long since `listening_since`.
  void expire_leases(Deadline listening_since, Deadline now);
  // Ends a bounded number of the tasks that have waited past their queue timeouts.
  void expire_queued_tasks(Deadline now);

  EventBus& event_bus() { return event_bus_; }

 private:
  void tell_others(const events::Event& event);
  void request_cancel(Transaction& db, Task& task, const std::string& why_if_queued);
  void end_in_queue(Transaction& db, Task& task, State state, const Failure& cause, Deadline now);
  void start_run(Transaction& db, const WorkerIdentity& worker, const protocol::Confirm& confirm, Task& task,
                 Deadline now);
  bool is_removed(Snapshot& db, const WorkerId& holder) const;
  void end_stranded_reply(Transaction& db, Task& reply, Deadline now);
  void require_unrevoked(Snapshot& db, const WorkerId& worker);
  void end_run(Transaction& db, Run& run, const Outcome& outcome, Deadline now);

  Store& store_;
  Scheduler& scheduler_;
  const EncryptionKey key_;
  const Limits limits_;
  const Guardrails guardrails_;
  std::function<void(const CompanyId&)> before_lambda_task_;
  EventBus event_bus_;
};

}  // namespace trimus::coordinator
