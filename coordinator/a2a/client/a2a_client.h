#pragma once

#include <chrono>
#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "coordinator/a2a/client/peer_http.h"
#include "coordinator/a2a/wire/agent_card.h"
#include "coordinator/a2a/wire/requests.h"

namespace trimus::coordinator {

// A2A 1.0 over one interface of a card, in JSON-RPC or HTTP+JSON. It repeats nothing. Each call throws
// a2a::Error or PeerError.
class A2aClient {
 public:
  // Takes the events that arrived together, and returns whether to read on.
  using EventSink = std::function<bool(std::vector<a2a::StreamEvent>)>;

  A2aClient(PeerAccessSource access, a2a::Interface chosen);

  // An agent that answers with a Message says nothing until it is done, hence `patience`.
  a2a::StreamEvent send(const a2a::SendRequest& request, std::chrono::seconds patience,
                        const std::stop_token& stop) const;
  void send_streaming(const a2a::SendRequest& request, std::chrono::seconds patience, const EventSink& sink,
                      const std::stop_token& stop) const;
  void subscribe(const std::string& task_id, const EventSink& sink, const std::stop_token& stop) const;
  a2a::Task get(const std::string& task_id, const std::stop_token& stop) const;
  a2a::Task cancel(const std::string& task_id, const std::stop_token& stop) const;
  a2a::AgentCard extended_card(std::chrono::seconds timeout, const std::stop_token& stop) const;

 private:
  struct Method;

  PeerRequest request_for(const Method& method, Json params) const;
  // What a reply or an event holds, without its envelope.
  const Json& result_in(const Json& reply) const;
  void stream(PeerRequest request, const EventSink& sink, const std::stop_token& stop) const;
  template <class Read>
  auto call(PeerRequest request, Read read, const std::stop_token& stop) const;

  PeerAccessSource access_;
  a2a::Interface chosen_;
};

}  // namespace trimus::coordinator
