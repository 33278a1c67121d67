#pragma once

#include "coordinator/http/server/caller_shares.h"
#include "coordinator/http/server/path_pattern.h"
#include "coordinator/http/server/server.h"
#include "coordinator/http/server/server_stream.h"

namespace trimus::http {

// What a server knows of one connection, across its requests.
struct ServerConnection {
  ServerConnection(SSL_CTX* context, int socket, const UnauthenticatedLimits& limits)
      : stream(context, socket), address(stream.remote_address()), unauthenticated_limits(limits) {}

  ServerStream stream;
  const std::string address;
  const UnauthenticatedLimits& unauthenticated_limits;
  std::function<void(const std::string& caller)> admit;
  std::unique_ptr<CallerShares::Holding> place;  // Among its caller's connections, once it is admitted.
  bool has_shaken_hands = false;
  bool must_close = false;
  // Of the current request.
  std::string method;
  std::string path;
  std::string content_type;
  std::string caller;  // Empty until it has authenticated.
  bool is_answered = false;
  std::shared_ptr<Parked> parked;

  Error too_slow() const;
  // Why the head that is being read was given up on, if a limit was the cause.
  std::optional<Error> fault_of_head() const;
};

Error no_room_in_memory();

// A Request, over the library's. It holds a body to UnauthenticatedLimits, or to its caller's share.
class IncomingRequest final : public Request {
 public:
  IncomingRequest(ServerConnection& connection, const httplib::Request& head,
                  const httplib::ContentReader* reader)
      : connection_(connection), head_(head), reader_(reader) {}
  IncomingRequest(const IncomingRequest&) = delete;
  IncomingRequest& operator=(const IncomingRequest&) = delete;
  ~IncomingRequest() override { give_back_memory(); }

  void set_parameters(PathParameters parameters) { parameters_ = std::move(parameters); }
  bool is_authenticated() const { return caller_.has_value(); }
  bool has_unread_body() const { return !body_was_read_ && (is_chunked() || declared_length() > 0); }
  // Also for a body that no handler wants, since the library would read all of that to drop it.
  void require_small_body_if_unauthenticated() const;

  std::string parameter(std::string_view name) const override { return parameters_.at(std::string(name)); }
  Query query() const override { return {head_.params.begin(), head_.params.end()}; }
  std::string header(const std::string& name) const override;
  std::optional<std::string> bearer_token() const override;
  const std::optional<ClientCertificate>& client_certificate() const override;
  std::string remote_address() const override { return head_.remote_addr; }
  void mark_authenticated(const std::string& caller) override;
  std::string read_body(std::size_t max_bytes) override;
  void reserve_memory(std::size_t bytes) override;
  void give_back_memory() override;
  bool client_is_gone() const override { return connection_.stream.peer_has_closed(); }

 private:
  bool is_chunked() const { return head_.has_header("Transfer-Encoding"); }
  std::size_t declared_length() const { return head_.get_header_value_u64("Content-Length"); }
  // Waits until `body` may grow to `bytes`. False if its turn did not come.
  bool make_room(std::string& body, std::size_t bytes);
  Error unfinished_body() const;

  ServerConnection& connection_;
  const httplib::Request& head_;
  const httplib::ContentReader* reader_;
  PathParameters parameters_;
  std::optional<std::string> caller_;
  std::unique_ptr<CallerShares::Holding> room_;
  std::unique_ptr<CallerShares::Holding> memory_;
  std::size_t memory_bytes_ = 0;
  bool body_was_read_ = false;
};

}  // namespace trimus::http
