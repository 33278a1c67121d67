#pragma once

#include <tuple>
#include <variant>

#include "coordinator/model/account.h"
#include "coordinator/model/task.h"
#include "coordinator/model/worker.h"

// What a write changes in a coordinator's memory. Coordinators that share a database tell each other, in
// lines of JSON: `kName`, and then the `parts`. A change to those needs a migration, even an empty one, which
// makes older coordinators stop listening.
namespace trimus::coordinator::events {

struct TaskSubmitted {
  static constexpr std::string_view kName = "task_submitted";
  Task task;
  std::string source;  // The same for tasks that could share a worker's ready files. Empty if it has none.
  auto parts() const { return std::tie(task, source); }
};
struct TaskEndedInQueue {
  static constexpr std::string_view kName = "task_ended_in_queue";
  Task task;
  auto parts() const { return std::tie(task); }
};
struct RunStarted {
  static constexpr std::string_view kName = "run_started";
  Task task;
  Run run;
  std::string source;
  auto parts() const { return std::tie(task, run, source); }
};
struct RunEnded {
  static constexpr std::string_view kName = "run_ended";
  Task task;  // It has ended too, or is queued again.
  Run run;
  auto parts() const { return std::tie(task, run); }
};
struct CancelRequested {
  static constexpr std::string_view kName = "cancel_requested";
  Run run;
  auto parts() const { return std::tie(run); }
};
struct FencedRunReported {
  static constexpr std::string_view kName = "fenced_run_reported";
  Run run;
  auto parts() const { return std::tie(run); }
};
struct LogChanged {
  static constexpr std::string_view kName = "log_changed";
  TaskId task;
  auto parts() const { return std::tie(task); }
};
// Also for a change to one that is known.
struct HostEnrolled {
  static constexpr std::string_view kName = "host_enrolled";
  Worker host;
  auto parts() const { return std::tie(host); }
};
struct HostRevoked {
  static constexpr std::string_view kName = "host_revoked";
  WorkerId host;
  auto parts() const { return std::tie(host); }
};
struct HostRemoved {
  static constexpr std::string_view kName = "host_removed";
  WorkerId host;
  auto parts() const { return std::tie(host); }
};
struct TagsProtected {
  static constexpr std::string_view kName = "tags_protected";
  ProtectedTags names;
  auto parts() const { return std::tie(names); }
};
struct ShareChanged {
  static constexpr std::string_view kName = "share_changed";
  CompanyId company;
  Share share;
  auto parts() const { return std::tie(company, share); }
};
struct PolicyChanged {
  static constexpr std::string_view kName = "policy_changed";
  CompanyId company;
  std::uint64_t version;
  auto parts() const { return std::tie(company, version); }
};

// The rest are for other coordinators alone: the one that tells them knows already.

struct SessionOpened {
  static constexpr std::string_view kName = "session_opened";
  WorkerId host;
  SessionId session;
  std::string boot_id;
  HostProfile profile;
  auto parts() const { return std::tie(host, session, boot_id, profile); }
};
struct Renewed {
  static constexpr std::string_view kName = "renewed";
  WorkerId host;
  SessionId session;
  std::set<RunId> runs;
  auto parts() const { return std::tie(host, session, runs); }
};
struct RoomStated {
  static constexpr std::string_view kName = "room_stated";
  WorkerId host;
  SessionId session;
  int slots;
  std::uint64_t number;
  auto parts() const { return std::tie(host, session, slots, number); }
};
struct Offered {
  static constexpr std::string_view kName = "offered";
  WorkerId host;
  QueuedTask task;
  auto parts() const { return std::tie(host, task); }
};
struct WentOffline {
  static constexpr std::string_view kName = "went_offline";
  WorkerId host;
  auto parts() const { return std::tie(host); }
};
// Its held heartbeat should return, so that it shows whether it is alive. With no host, every one's should.
struct Prompted {
  static constexpr std::string_view kName = "prompted";
  std::optional<WorkerId> host;
  auto parts() const { return std::tie(host); }
};
// A second copy of a worker was turned away.
struct CopyRefused {
  static constexpr std::string_view kName = "copy_refused";
  WorkerId host;
  std::string boot_id;
  std::string address;
  auto parts() const { return std::tie(host, boot_id, address); }
};
struct PeersChanged {
  static constexpr std::string_view kName = "peers_changed";
  static auto parts() { return std::tie(); }
};

using Event = std::variant<TaskSubmitted, TaskEndedInQueue, RunStarted, RunEnded, CancelRequested,
                           FencedRunReported, LogChanged, HostEnrolled, HostRevoked, HostRemoved,
                           TagsProtected, ShareChanged, PolicyChanged, SessionOpened, Renewed, RoomStated,
                           Offered, WentOffline, Prompted, CopyRefused, PeersChanged>;

// Of a task, a run or a host, a line has only what the scheduler looks at.
std::string to_line(const Event& event);
// Throws InvalidInput.
Event from_line(std::string_view line);

}  // namespace trimus::coordinator::events
