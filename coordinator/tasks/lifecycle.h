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
  // The same for several, which are stored all or none. A refusal says which one it is for.
  std::vector<Submission> submit_all(const CompanyId& company, std::vector<Draft> drafts, Deadline now,
                                     const std::function<void(Transaction&)>& also);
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
  // Does the call's writes. What it gives then has the reply, or nothing until the poll is next woken.
  struct HeldSync {
    std::shared_ptr<LongPoll> poll;
    std::function<std::optional<protocol::SyncReply>()> look;
  };
  HeldSync begin_sync(const WorkerIdentity& worker, protocol::Sync call, Deadline now);
  // The same, but it waits on this thread.
  protocol::SyncReply sync(const WorkerIdentity& worker, protocol::Sync call, Deadline now);
  protocol::ReportReply report(const WorkerIdentity& worker, protocol::Report report, Deadline now);
  // Makes the hosts of other coordinators renew now, so that this one learns who is online.
  void call_the_roll();
  // Gives up the runs whose workers have been silent for too long since `listening_since`.
  void expire_leases(Deadline listening_since, Deadline now);
  // Ends a bounded number of the tasks that have waited past their queue timeouts.
  void expire_queued_tasks(Deadline now);

  EventBus& event_bus() { return event_bus_; }

 private:
  struct NewTask;
  NewTask prepare(const CompanyId& company, Draft draft) const;
  // `earlier` is how many the same write has added.
  Submission add(Transaction& db, NewTask& added, std::size_t earlier, Deadline now);
  void tell_others(const events::Event& event);
  void request_cancel(Transaction& db, Task& task, const std::string& why_if_queued);
  void end_in_queue(Transaction& db, Task& task, State state, const Failure& cause, Deadline now);
  // A run that a write has begun. Its spec is made afterwards, so that it holds up no other write.
  struct Begun {
    protocol::Start start;
    TaskContent content;
    Guardrails guardrails;
  };
  void write_for(const WorkerIdentity& worker, protocol::Sync& call, protocol::SyncReply& reply,
                 Deadline now);
  std::vector<Begun> start_runs(Transaction& db, const WorkerIdentity& worker, const protocol::Sync& call,
                                protocol::SyncReply& reply, Deadline now);
  std::optional<Begun> start_run(Transaction& db, const WorkerIdentity& worker, const protocol::Sync& call,
                                 const protocol::Offer& offer, const RunId& id, Deadline now);
  Begun assign(Snapshot& db, const WorkerIdentity& worker, const protocol::Sync& call, const Task& task,
               const RunId& run, TaskContent content);
  std::uint64_t store_report(Transaction& db, const WorkerIdentity& worker, protocol::Report& report,
                             Deadline now);
  std::vector<protocol::Stop> renew(const WorkerIdentity& worker, const protocol::Sync& call, Deadline now);
  void deliver(const WorkerId& worker, const SessionId& session, Scheduler::HeldCall::News news,
               protocol::SyncReply& reply, Deadline now);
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
