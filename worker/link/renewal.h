#pragma once

#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <stop_token>

#include "shared/time/clock.h"
#include "worker/host/identity.h"
#include "worker/link/connection_pool.h"

namespace trimus::worker {

// Keeps a worker's certificate and trust bundle fresh, in its connections and on disk. The key stays, so
// after a crash or a lost reply the certificate that the host still holds is as good as before. Any thread
// may call it.
class Renewal {
 public:
  // `connections` must outlive it.
  Renewal(Identity identity, std::filesystem::path file, ConnectionPool& connections);

  // One attempt. Throws as http::Client does.
  void renew(const std::stop_token& stop);
  void schedule(std::chrono::milliseconds delay);
  // False if `stop` was requested first.
  bool wait_until_due(const std::stop_token& stop);

 private:
  const std::filesystem::path file_;
  const std::string request_pem_;
  ConnectionPool& connections_;

  std::mutex mutex_;
  std::condition_variable_any rescheduled_;
  Identity identity_;
  std::optional<Deadline> due_;
  bool is_saved_ = true;
};

}  // namespace trimus::worker
