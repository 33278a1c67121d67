#pragma once

#include <condition_variable>
#include <mutex>

#include "shared/os/io.h"
#include "shared/protocol/messages.h"

namespace trimus::worker {

// What the coordinator has been told of this worker's room, and what it has offered. It lies between the call
// that is held open for news and the calls that start runs, which can overtake each other. Any thread may
// call it.
class Intake {
 public:
  // `wake_claims` is set when there are offers, and must outlive it.
  explicit Intake(const EventFd& wake_claims) : wake_claims_(wake_claims) {}

  // For the held call. It waits a moment for runs that are being started, and gives nothing if they still
  // are.
  std::optional<protocol::Room> room_to_hold();
  void add_offers(const std::vector<protocol::Offer>& offers);

  // For whoever starts runs. If there is cause for a call, it gives the company of each offer, and the room
  // is then unsettled.
  std::optional<std::vector<CompanyId>> begin_if_changed(std::size_t room, bool has_other_cause);
  protocol::Room numbered(std::size_t room);
  void settle(std::size_t room, const std::vector<protocol::Offer>& offers);
  // The worker takes no tasks, and a hello says so.
  void close();

 private:
  const EventFd& wake_claims_;
  std::mutex mutex_;
  std::condition_variable settled_;
  bool is_starting_ = false;
  std::size_t room_ = 0;
  std::uint64_t statements_ = 0;
  std::map<TaskId, CompanyId> offers_;
};

}  // namespace trimus::worker
