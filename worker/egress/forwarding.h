#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "shared/http/proxy.h"
#include "shared/net/hostname.h"
#include "worker/egress/http_check.h"

namespace trimus::worker {

// Its message may be shown to the run.
class CannotForward : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Turns a connection to port 80 into one request to a proxy that opens no tunnel there. The proxy obeys what
// it reads, so the target is written here, and nothing of the run's follows that one request. It does no I/O.
class Forwarding {
 public:
  Forwarding(const Hostname& name, const http::Proxy& proxy);

  // Each gives what to send on, and throws CannotForward. The run's bytes have passed the Inspector.
  std::string to_proxy(std::string_view from_run);
  std::string to_run(std::string_view from_proxy);
  // Whether to_run would change nothing more.
  bool passes_the_rest() const { return reply_ == Reply::body; }

 private:
  enum class Reply { head, body, withheld_body };

  std::string rewrite_request(std::string_view head) const;
  std::string rewrite_reply(const std::string& head);

  std::string host_;
  std::string authorization_;
  HttpCheck framing_;
  bool has_sent_head_ = false;
  Reply reply_ = Reply::head;
  std::string reply_head_;
};

}  // namespace trimus::worker
