#pragma once

#include "coordinator/a2a/wire/objects.h"
#include "coordinator/http/caller.h"
#include "coordinator/store/tasks.h"
#include "coordinator/store/turns.h"
#include "shared/http/url.h"
#include "shared/text/units.h"

// Turns, as A2A's objects.
namespace trimus::coordinator {

inline TurnOwner owner_of(const Caller& caller) { return {caller.company, caller.id}; }

// Throws task_not_found.
Turn latest_turn(Snapshot& db, const Caller& caller, const std::string& a2a_task);

a2a::State state_of(const Turn& turn);
// It is queued or running.
bool is_active(const Turn& turn);

// A turn with all that it has left. Load it from the snapshot that the turn came from.
struct TurnRecord {
  Turn turn;
  Task task;
  std::optional<Run> run;
  std::optional<RunResult> result;

  static TurnRecord load(Snapshot& db, const Turn& turn);
};

a2a::Message agent_message(const Turn& turn, const std::string& id_suffix, std::string text);
// `missing` is what omissions_of gives.
a2a::StatusUpdate status_view(Snapshot& db, const TurnRecord& record, const std::vector<Omission>& missing);

struct TaskDetail {
  bool history = true;
  bool artifacts = true;
  std::size_t turns = 100;            // The latest so many give their messages and files.
  std::uint64_t inline_bytes = kMiB;  // Anything larger goes by URL, or is cut.
};

a2a::Task a2a_task_view(Snapshot& db, const Turn& latest, const http::Url& origin,
                        const TaskDetail& detail = {});

}  // namespace trimus::coordinator
