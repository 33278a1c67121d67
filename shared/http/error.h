#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace trimus::http {

// A refusal, which travels as {"error":{"code","message"}}: a handler throws it, and the client throws it
// again on the other side.
class Error : public std::runtime_error {
 public:
  Error(int status, std::string code, const std::string& message)
      : std::runtime_error(message), status_(status), code_(std::move(code)) {}

  int status() const { return status_; }
  const std::string& code() const { return code_; }
  // The same request may succeed later.
  bool is_transient() const { return status_ >= 500 || status_ == 408; }
  // The server is stopping, or is without its store, and has changed nothing. Another may do better.
  bool is_outage() const { return status_ == 503 && code_ == "unavailable"; }

 private:
  int status_;
  std::string code_;
};

// No reply came. The request may or may not have taken effect.
class Unreachable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// There was no connection, so nothing was sent.
class NotConnected : public Unreachable {
 public:
  using Unreachable::Unreachable;
};

// The cause is that the server's certificate did not verify.
class Untrusted : public NotConnected {
 public:
  using NotConnected::NotConnected;
};

}  // namespace trimus::http
