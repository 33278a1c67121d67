#include "worker/daemon/heartbeat.h"

namespace trimus::worker {
namespace {

Failure cause_of(const protocol::Stop& order) {
  if (order.reason == reason::kCancelled) return {reason::kCancelled, "cancelled while running"};
  return {reason::kSuperseded, "the coordinator has given this run up, so its worker ended it"};
}

}  // namespace

void heartbeat_loop(Link& link, RunTable& runs, const std::stop_token& stop) {
  const auto list_runs = [&](protocol::Heartbeat& heartbeat) {
    heartbeat.runs = runs.ids();
    heartbeat.stopping = runs.stopping();
    heartbeat.executing = runs.executing();
  };
  while (const auto reply = link.heartbeat(list_runs, stop)) {
    for (const protocol::Stop& order : reply->stop) runs.request_stop(order.run, cause_of(order));
  }
}

}  // namespace trimus::worker
