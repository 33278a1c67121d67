#pragma once

#include <future>
#include <mutex>
#include <ostream>

#include "coordinator/http/outbound/outbound.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"

namespace trimus::test {

enum class Binding { json_rpc, http_json };
std::ostream& operator<<(std::ostream& stream, Binding binding);

// A coordinator that publishes one command. Its prompt says what it does: `ask`, `data`, `file`, `fail`,
// `long`, `huge`, `noisy`, `exact`, `hold` (until it is cancelled) or `flood` (and then hold). It answers
// anything else with "heard PROMPT".
class ServedAgent {
 public:
  ServedAgent();

  // Until then, tasks stay submitted.
  void add_worker() { instance.add_worker(); }
  Json make_token(const std::string& role) const;

  // With the caller's token, version 1.0 and JSON's media type.
  http::OutboundRequest request(const std::string& method, const std::string& target,
                                std::string body = {}) const;
  // For one of 1.0's methods, by its JSON-RPC name.
  http::OutboundRequest request(Binding binding, const std::string& method, Json params) const;
  http::OutboundOptions client_options() const;
  http::OutboundReply fetch(const http::OutboundRequest& request) const;

  Instance instance;
  Json token;
};

// An empty value takes the header away.
http::OutboundRequest with_header(http::OutboundRequest request, const std::string& name,
                                  const std::string& value);
// The parameters of a send, with `fields` merged into its message.
Json saying(const std::string& text, const Json& fields = Json::object());
Json immediately(Json params);
// What a reply or event holds, without JSON-RPC's envelope. An error stays under its key.
Json unwrapped(const std::string& text);
// The `reason` of an error's ErrorInfo, or the whole reply if it is no error.
std::string reason_of(const Json& reply);

// A stream that is read beside the test. The constructor waits for its first event.
class Listener {
 public:
  Listener(const ServedAgent& agent, const http::OutboundRequest& request);
  ~Listener() { client_.interrupt(); }

  std::string text() const;
  // Unwrapped.
  std::vector<Json> events() const;
  // Throws unless the server ends the stream.
  std::vector<Json> await_end();
  bool has_ended() const;

 private:
  http::OutboundClient client_;
  mutable std::mutex mutex_;
  std::string text_;
  std::future<void> reading_;
};

}  // namespace trimus::test
