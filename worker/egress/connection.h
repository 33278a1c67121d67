#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "worker/egress/connector.h"
#include "worker/egress/forwarding.h"
#include "worker/egress/inspector.h"
#include "worker/egress/run_context.h"

namespace trimus::worker {

// One TCP connection from a run: checked, dialled and relayed, or told why not. A side is read only while the
// other has nothing unsent, which bounds its memory. Destroying it closes both sides.
class Connection {
 public:
  // `done` is called later, and should destroy this.
  Connection(RunContext& run, UniqueFd client, const Destination& destination, Callback done);
  // A connection that has been denied already, and only has to be told.
  Connection(RunContext& run, UniqueFd client, const Denial& denial, Callback done);

  // Cuts the connection if the run's rules no longer allow it.
  void recheck();

  // Until the client is known to have closed, or to have finished sending.
  bool holds_slot() const { return !client_.has_ended && !clients_end_is_queued_; }
  // Notices an end that has not been read yet, such as one behind bytes that the server does not take.
  void look_for_clients_end();
  void end_if_client_is_gone();
  Clock::time_point last_active() const { return last_active_; }
  // Ends it without waiting for the server's answer.
  void abandon();

 private:
  struct Side {
    AsyncFd socket;
    std::string unsent;      // To this side.
    bool has_ended = false;  // It will send no more.
    bool is_shut = false;    // It has been told that it will get no more.
    bool is_broken = false;  // Sending to it failed.

    // Keeps in `unsent` what the socket does not take at once.
    void send(std::string_view bytes);
    void flush();
    void shut_if_flushed();
  };
  // Why the connection ends early, for a client that can be told.
  struct Farewell {
    std::string_view http_status;
    std::string text;
    bool is_said = false;
  };

  Connection(RunContext& run, UniqueFd client, std::string host, std::uint16_t port, Callback done);

  // Wraps an event's handler so that `settle` follows it, and any error cuts the connection.
  Callback event(Callback handler);
  void settle();
  void wait_for_sockets();

  void dial();
  void on_dialled(Connector::Result result);
  void read_client();
  void read_clients_end();
  void read_server();
  void send_to_server(std::string_view bytes);
  void send_to_client(std::string_view bytes);
  // False if `from` has to be read instead.
  bool splice(const Side& from, Side& to);

  void refuse(const Denial& denial, std::string_view detail = {});
  void fail(std::string_view cause);
  void drop_server();
  bool say_farewell();
  void cut();
  void close();

  RunContext& run_;
  std::optional<Destination> destination_;
  Callback done_;
  Inspector inspector_;
  Side client_;
  Side server_;
  std::optional<Connector> connector_;
  std::optional<Forwarding> forwarding_;
  bool is_private_ = false;
  bool clients_end_is_queued_ = false;
  Clock::time_point last_active_ = Clock::now();
  std::optional<Farewell> farewell_;
  Timer silence_;
  Timer deadline_;
};

}  // namespace trimus::worker
