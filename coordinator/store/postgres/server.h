#pragma once

#include <mutex>

#include "coordinator/store/postgres/pipeline.h"

namespace trimus::coordinator::postgres {

// Held by every writing transaction. The number spells "trimus".
inline constexpr std::int64_t kWriteLock = 0x7472696D7573;

// Where one coordinator's connections go, and whether it can be reached. While it cannot, one thread at a
// time tries, and the others fail at once. Any thread may call it. Failures are StoreAway, but for a database
// that is unfit.
class Server {
 public:
  // Throws InvalidInput.
  explicit Server(std::string_view url);

  Pipeline connect();
  // Grows each time that it does not answer. A connection from before is not to be trusted.
  std::uint64_t silences();
  // For a connection that has heard nothing for a while: returns if the server is merely busy. It also ends
  // the transaction of a coordinator that has frozen while it holds the write lock.
  void check_up();

 private:
  Pipeline log_in() const;
  Pipeline dial() const;

  const std::string url_;
  std::mutex mutex_;
  bool has_connected_ = false;
  std::optional<std::string> problem_;
  Deadline next_try_;
  std::uint64_t silences_ = 0;
};

}  // namespace trimus::coordinator::postgres
