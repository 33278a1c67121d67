#include "worker/daemon/heartbeat.h"

#include "shared/base/storage_codes.h"

namespace trimus::worker {

void keep_heartbeat(Link& link, RunTable& runs, Intake& intake, Workspaces& workspaces,
                    const std::stop_token& stop) {
  const Failure cancelled{reason::kCancelled, "cancelled while running"};
  const Failure superseded{reason::kSuperseded,
                           "the coordinator has given this run up, so its worker ended it"};
  std::set<RunId> deleted;  // The next heartbeat acknowledges these.
  const auto fill = [&](protocol::Sync& call) {
    call.claims = true;
    call.room = intake.room_to_hold();
    // Without a room, it relies on another call, which a different coordinator may have had.
    call.wait = std::chrono::seconds(call.room ? 60 : 2);
    RunTable::Snapshot now = runs.snapshot();
    now.stopping.insert(deleted.begin(), deleted.end());
    call.heartbeat = {std::move(now.all), std::move(now.stopping), std::move(now.executing)};
  };
  while (const auto reply = link.sync(Link::OnRefusal::repeat, fill, stop)) {
    intake.add_offers(reply->offers);
    deleted.clear();
    for (const protocol::Stop& order : reply->stop) {
      if (order.reason == kConversationDeleted) {
        workspaces.remove_conversation(order.run);
        deleted.insert(order.run);
      } else {
        runs.request_stop(order.run, order.reason == reason::kCancelled ? cancelled : superseded);
      }
    }
  }
}

}  // namespace trimus::worker
