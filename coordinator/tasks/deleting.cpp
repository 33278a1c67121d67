#include "coordinator/tasks/deleting.h"

#include <fmt/core.h>

#include "coordinator/model/refusals.h"
#include "coordinator/store/deletion.h"
#include "coordinator/store/files.h"
#include "coordinator/tasks/event_bus.h"
#include "coordinator/tasks/file_upkeep.h"
#include "shared/base/storage_codes.h"

namespace trimus::coordinator {
namespace {

// Until the step has no more to do. Retention does what is left of a long backlog.
void run_steps(const std::function<bool()>& step) {
  constexpr int kMostSteps = 200;
  for (int i = 0; i < kMostSteps; ++i) {
    if (!step()) return;
  }
}

void require_all_ended(const std::vector<Task>& turns) {
  for (const Task& turn : turns) {
    if (has_ended(turn.status.state)) continue;
    throw conflict(
        fmt::format("task {0}{1} is still {2}; wait for it to end, or use `trimus cancel {3}` first",
                    turn.id.str(), turns.size() > 1 ? " of this conversation" : "",
                    to_string(turn.status.state), turn.id.str().substr(0, 8)));
  }
}

}  // namespace

std::vector<Task> delete_conversation(
    Store& store, EventBus& event_bus, const CompanyId& company, const TaskId& id,
    const std::function<void(Transaction&, const std::vector<Task>&)>& approve) {
  std::vector<Task> turns;
  std::vector<std::string> files;
  std::size_t deleted = store.write([&](Transaction& db) {
    turns = find_conversation(db, existing_task(db, company, id));
    approve(db, turns);
    require_all_ended(turns);
    std::set<WorkerId> keepers;
    for (const Task& turn : turns) {
      for (std::string& file : list_file_ids(db, turn)) files.push_back(std::move(file));
      if (const auto keeper = begin_deletion(db, turn, wall_now())) keepers.insert(*keeper);
    }
    for (const WorkerId& keeper : keepers) event_bus.publish(db, events::Prompted{keeper});
    return delete_some_tasks(db, turns);
  });
  while (deleted < turns.size()) {
    deleted += store.write(
        [&](Transaction& db) { return delete_some_tasks(db, std::span(turns).subspan(deleted)); });
  }
  delete_files_now(store, files);
  return turns;
}

void delete_files_now(Store& store, const std::vector<std::string>& ids) {
  if (!ids.empty()) {
    store.write([&](Transaction& db) {
      for (const std::string& id : ids) discard_if_unwanted(db, id, Timestamp::max());
    });
    run_steps([&] { return delete_unwanted_files(store, Timestamp()); });
  }
  run_steps([&] { return store.release_space(); });
}

std::vector<protocol::Stop> conversation_removals(Store& store, const WorkerId& worker,
                                                  const protocol::Heartbeat& heartbeat) {
  std::vector<protocol::Stop> orders;
  std::vector<RunId> removed;
  try {
    for (const RunId& run :
         store.read([&](Snapshot& db) { return list_deleted_conversations(db, worker); })) {
      // One that is in the worker's journal still may be `stopping` for another reason.
      if (heartbeat.runs.contains(run)) continue;
      if (heartbeat.stopping.contains(run)) {
        removed.push_back(run);
      } else {
        orders.push_back({run, kConversationDeleted});
      }
    }
    if (removed.empty()) return orders;
    store.write([&](Transaction& db) {
      for (const RunId& run : removed) forget_deleted_conversation(db, worker, run);
    });
  } catch (const StoreError&) {
    // Ignored: leases have to be renewed even so, and the next heartbeat tries again.
  }
  return orders;
}

}  // namespace trimus::coordinator
