#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "coordinator/client/api.h"
#include "shared/os/io.h"
#include "shared/os/signals.h"

namespace trimus::cli {

// What signals mean to `trimus run`: SIGINT, SIGTERM and SIGQUIT cancel the task, and a second one or SIGHUP
// ends the process. However it ends, a cancellation that was asked for first gets a few seconds to arrive.
// It works on threads of its own, since the main one may be held by a poll or a full pipe.
// Make it before any other thread. The other methods belong to the thread that made it.
class Interrupts {
 public:
  // Keeps what it needs from `api` to open a second connection, should there be something to cancel.
  explicit Interrupts(Api& api);
  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;
  ~Interrupts();

  // A cancellation that was asked for earlier is sent now.
  void attach(const std::string& task);
  // The signal that asked for cancellation.
  std::optional<int> cause() const;
  // For leaving early: says what becomes of the task, and how to get back to it.
  void say_farewell() const;

 private:
  void watch();
  void cancel(int signal);
  [[noreturn]] void leave(int signal) const;
  void start_cancelling();  // With mutex_ held.
  // Whether the task is sure to end.
  bool send_cancellation(const std::string& task);

  const CompanyId company_;
  const Profile profile_;
  const std::string authority_pem_;
  SignalQueue signals_;
  EventFd done_;
  EventFd answered_;  // The cancellation has been taken or refused.

  mutable std::mutex mutex_;
  std::optional<std::string> task_;
  std::optional<int> cause_;
  bool is_cancelled_ = false;
  std::optional<Api> second_connection_;
  std::thread canceller_;

  std::thread watcher_;
};

}  // namespace trimus::cli
