#include "worker/link/renewal.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <system_error>
#include <utility>

#include "certs/certificate.h"
#include "shared/log/log.h"
#include "shared/protocol/messages.h"

namespace trimus::worker {
namespace {

constexpr std::chrono::milliseconds kShortestInterval = std::chrono::seconds(1);
constexpr std::chrono::milliseconds kIntervalWhileUnsaved = std::chrono::minutes(5);

}  // namespace

Renewal::Renewal(Identity identity, std::filesystem::path file, ConnectionPool& connections)
    : file_(std::move(file)),
      request_pem_(certs::make_request(identity.tls.key_pem)),
      connections_(connections),
      identity_(std::move(identity)) {}

void Renewal::renew(const std::stop_token& stop) {
  const Json answer =
      connections_.post(protocol::Renew::kPath, protocol::Renew{request_pem_}.to_json(), stop);
  const auto reply = protocol::RenewReply::read(Field(answer));

  const std::lock_guard lock(mutex_);
  // First, since it refuses what is unusable, and that must not reach the disk.
  connections_.use({reply.certificate_pem, identity_.tls.key_pem}, reply.authorities_pem);
  identity_.tls.certificate_pem = reply.certificate_pem;
  identity_.authorities_pem = reply.authorities_pem;
  std::chrono::milliseconds delay = std::max(reply.renew_in, kShortestInterval);
  try {
    identity_.save(file_);
    is_saved_ = true;
  } catch (const std::system_error& error) {
    if (std::exchange(is_saved_, false))
      log::warn("the renewed certificate is in use, but is not saved yet: {}", error.what());
    delay = std::min(delay, kIntervalWhileUnsaved);
  }
  due_ = Clock::now() + delay;
  rescheduled_.notify_all();
}

void Renewal::schedule(std::chrono::milliseconds delay) {
  const std::lock_guard lock(mutex_);
  due_ = std::min(due_.value_or(Deadline::max()), Clock::now() + delay);
  rescheduled_.notify_all();
}

bool Renewal::wait_until_due(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!rescheduled_.wait(lock, stop, [this] { return due_.has_value(); })) return false;
  while (!stop.stop_requested() && Clock::now() < *due_) {
    const Deadline due = *due_;
    rescheduled_.wait_until(lock, stop, due, [&] { return due_ != due; });
  }
  return !stop.stop_requested();
}

}  // namespace trimus::worker
