#pragma once

#include <map>

#include "coordinator/store/postgres/libpq.h"
#include "coordinator/store/sql.h"

namespace trimus::coordinator::postgres {

// One open connection, on which statements travel together until one's result is wanted. After a StoreError
// it is of no further use. The error is a StoreAway if the connection itself has failed.
class Pipeline {
 public:
  // It is called whenever the server has been silent for two seconds, and throws to give up.
  using OnSilence = std::function<void()>;

  explicit Pipeline(RawConnection connection);

  void send(std::string_view sql, const std::vector<Value>& parameters);
  std::size_t unanswered() const { return unanswered_; }
  // Waits for all that was sent, and gives the last result.
  Connection::Result finish(const OnSilence& on_silence);
  // Sends one more and finishes. It leaves no prepared statement in the session.
  Connection::Result run_unprepared(const char* sql, const OnSilence& on_silence);

  // The server's process, as the login named it. A pooler makes one up.
  int announced_process() const { return pq().backendPID(connection_.get()); }

  // These two are for when nothing is unanswered.
  bool is_open();
  // Until a notification, or `deadline`, or `stop_fd` is readable.
  void await_notification(int stop_fd, Deadline deadline);

 private:
  void require(bool succeeded) const;
  RawResult next_result(const OnSilence& on_silence);

  RawConnection connection_;
  // A prepared statement's name, by its text and the types of its parameters.
  std::map<std::pair<std::string, std::vector<Oid>>, std::string> prepared_;
  std::size_t unanswered_ = 0;
};

// libpq's own account of what went wrong, on one line.
std::string last_error(const PGconn* connection);

}  // namespace trimus::coordinator::postgres
