#include "worker/daemon/intake.h"

namespace trimus::worker {
namespace {

// No stop is heard of meanwhile.
constexpr std::chrono::milliseconds kLongestWaitForStarts{50};

}  // namespace

std::optional<protocol::Room> Intake::room_to_hold() {
  std::unique_lock lock(mutex_);
  if (!settled_.wait_for(lock, kLongestWaitForStarts, [this] { return !is_starting_ && offers_.empty(); }))
    return std::nullopt;
  return protocol::Room{static_cast<int>(room_), ++statements_};
}

void Intake::add_offers(const std::vector<protocol::Offer>& offers) {
  if (offers.empty()) return;
  const std::lock_guard lock(mutex_);
  for (const protocol::Offer& offer : offers) offers_.emplace(offer.task, offer.company);
  wake_claims_.set();
}

std::optional<std::vector<CompanyId>> Intake::begin_if_changed(std::size_t room, bool has_other_cause) {
  const std::lock_guard lock(mutex_);
  if (room == room_ && offers_.empty() && !has_other_cause) return std::nullopt;
  is_starting_ = true;
  std::vector<CompanyId> companies;
  for (const auto& [task, company] : std::exchange(offers_, {})) companies.push_back(company);
  return companies;
}

protocol::Room Intake::numbered(std::size_t room) {
  const std::lock_guard lock(mutex_);
  return {static_cast<int>(room), ++statements_};
}

void Intake::settle(std::size_t room, const std::vector<protocol::Offer>& offers) {
  add_offers(offers);
  const std::lock_guard lock(mutex_);
  room_ = room;
  is_starting_ = false;
  settled_.notify_all();
}

void Intake::close() {
  const std::lock_guard lock(mutex_);
  offers_.clear();
  room_ = 0;
  is_starting_ = false;
  settled_.notify_all();
}

}  // namespace trimus::worker
