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

  std::string body() const;
  // With its head, for a connection that is then closed.
  std::string whole_reply() const;

 private:
  int status_;
  std::string code_;
};

// No whole reply came. The message names the server and the cause, never the path, a header or the body.
class Unreachable : public std::runtime_error {
 public:
  enum class Kind {
    not_allowed,  // None of its addresses may be dialled. The message says how to allow one.
    unreachable,  // No such name, no connection, or no TLS handshake.
    untrusted,    // Its certificate did not verify.
    rejected,     // It refused our client certificate, or wanted one.
    timed_out,
    interrupted,
    too_large,
    broken,  // The reply is not HTTP, or was cut short.
  };
  // How much of the request the server may have seen.
  enum class Sent { nothing, part, whole };
  struct Details {
    Kind kind;
    Sent sent;
    std::string cause;   // In words that can follow the server's name and a colon.
    long verify_result;  // OpenSSL's, for Kind::untrusted.
  };

  explicit Unreachable(const std::string& message, Details details = {Kind::broken, Sent::whole})
      : std::runtime_error(message), details_(std::move(details)) {}

  const Details& details() const { return details_; }
  Kind kind() const { return details_.kind; }
  // False only if the server cannot have seen the request, so that it is safe to send again.
  bool may_have_started() const { return details_.sent != Sent::nothing; }
  // The message, for a caller that has its own name for the server.
  std::string describe(const std::string& server) const {
    if (kind() == Kind::interrupted) return "the call to " + server + " was interrupted";
    return (kind() == Kind::untrusted ? "cannot trust " : "cannot reach ") + server + ": " + details_.cause;
  }

 private:
  Details details_;
};

// Kind::untrusted is thrown as this, since no caller tries again after it.
class Untrusted : public Unreachable {
 public:
  explicit Untrusted(const std::string& message, std::string cause = {}, long verify_result = 0)
      : Unreachable(message, {Kind::untrusted, Sent::nothing, std::move(cause), verify_result}) {}
};

}  // namespace trimus::http
