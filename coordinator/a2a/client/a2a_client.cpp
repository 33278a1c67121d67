#include "coordinator/a2a/client/a2a_client.h"

#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "shared/http/url.h"
#include "shared/text/sse_reader.h"

namespace trimus::coordinator {
namespace {

constexpr const char* kEventStream = "text/event-stream";
// The run's own timeout ends a call long before this.
constexpr std::chrono::hours kNoTimeout{24 * 400};

std::string task_path(const std::string& id) { return "/tasks/" + http::percent_encode(id); }

// A query, which may hold a key, stays at the end.
std::string with_path_appended(std::string target, const std::string& path) {
  std::size_t end = std::min(target.find('?'), target.size());
  if (target[end - 1] == '/') target.erase(--end, 1);
  return target.insert(end, path);
}

}  // namespace

struct A2aClient::Method {
  const char* rpc_name;
  const char* http_method;
  std::string http_path;
};

A2aClient::A2aClient(PeerAccessSource access, a2a::Interface chosen)
    : access_(std::move(access)), chosen_(std::move(chosen)) {}

PeerRequest A2aClient::request_for(const Method& method, Json params) const {
  PeerRequest request{.method = "POST", .url = http::Url::parse(chosen_.url)};
  if (!chosen_.tenant.empty()) params["tenant"] = chosen_.tenant;
  if (chosen_.binding == a2a::kJsonRpc) {
    request.body =
        to_text({{"jsonrpc", "2.0"}, {"id", 1}, {"method", method.rpc_name}, {"params", std::move(params)}});
    return request;
  }
  const std::string tenant = chosen_.tenant.empty() ? "" : "/" + http::percent_encode(chosen_.tenant);
  request.url.target = with_path_appended(request.url.target, tenant + method.http_path);
  request.method = method.http_method;
  if (request.method == "POST") request.body = to_text(params);
  return request;
}

const Json& A2aClient::result_in(const Json& reply) const {
  const Field envelope(reply);
  if (const auto error = envelope.find("error")) throw_peer_refusal(error->json());
  return chosen_.binding == a2a::kJsonRpc ? envelope.at("result").json() : reply;
}

template <class Read>
auto A2aClient::call(PeerRequest request, Read read, const std::stop_token& stop) const {
  const Json reply = call_peer_for_json(access_, std::move(request), stop);
  return read_from_peer([&] { return read(Field(result_in(reply))); });
}

void A2aClient::stream(PeerRequest request, const EventSink& sink, const std::stop_token& stop) const {
  const auto event_in = [&](const std::string& text) {
    return read_from_peer([&] { return a2a::read_event(Field(result_in(parse_json(text)))); });
  };
  SseReader reader(kMaxPeerReplyBytes);
  std::optional<std::string> plain_reply;  // An error found before the first event comes as plain JSON.
  const auto on_head = [&](const http::ReplyHead& head) {
    if (head.media_type() != kEventStream) plain_reply.emplace();
    return true;
  };
  const auto on_body = [&](std::string_view bytes) {
    if (plain_reply) {
      if (plain_reply->append(bytes).size() <= kMaxPeerReplyBytes) return true;
      throw bad_reply("it is larger than " + format_size(kMaxPeerReplyBytes));
    }
    std::vector<a2a::StreamEvent> events;
    try {
      for (const std::string& data : read_from_peer([&] { return reader.feed(bytes); }))
        events.push_back(event_in(data));
    } catch (...) {
      // What came before an error counts: it may hold the task's id.
      if (!events.empty() && !sink(std::move(events))) return false;
      throw;
    }
    return events.empty() || sink(std::move(events));
  };
  request.accept = kEventStream;
  request.timeout = kNoTimeout;
  request.max_reply_bytes = std::numeric_limits<std::uint64_t>::max();
  call_peer(access_, std::move(request), {on_head, on_body}, stop);
  if (plain_reply) sink({event_in(*plain_reply)});
}

a2a::StreamEvent A2aClient::send(const a2a::SendRequest& request, std::chrono::seconds patience,
                                 const std::stop_token& stop) const {
  PeerRequest outgoing = request_for({"SendMessage", "POST", "/message:send"}, a2a::encode(request));
  outgoing.timeout = kNoTimeout;
  outgoing.idle_timeout = patience;
  return call(std::move(outgoing), a2a::read_event, stop);
}

void A2aClient::send_streaming(const a2a::SendRequest& request, std::chrono::seconds patience,
                               const EventSink& sink, const std::stop_token& stop) const {
  PeerRequest outgoing =
      request_for({"SendStreamingMessage", "POST", "/message:stream"}, a2a::encode(request));
  outgoing.idle_timeout = patience;
  stream(std::move(outgoing), sink, stop);
}

void A2aClient::subscribe(const std::string& task_id, const EventSink& sink,
                          const std::stop_token& stop) const {
  stream(request_for({"SubscribeToTask", "POST", task_path(task_id) + ":subscribe"}, {{"id", task_id}}), sink,
         stop);
}

a2a::Task A2aClient::get(const std::string& task_id, const std::stop_token& stop) const {
  return call(request_for({"GetTask", "GET", task_path(task_id)}, {{"id", task_id}}), a2a::read_task, stop);
}

a2a::Task A2aClient::cancel(const std::string& task_id, const std::stop_token& stop) const {
  return call(request_for({"CancelTask", "POST", task_path(task_id) + ":cancel"}, {{"id", task_id}}),
              a2a::read_task, stop);
}

a2a::AgentCard A2aClient::extended_card(std::chrono::seconds timeout, const std::stop_token& stop) const {
  PeerRequest request = request_for({"GetExtendedAgentCard", "GET", "/extendedAgentCard"}, Json::object());
  request.timeout = timeout;
  request.max_reply_bytes = kMiB;
  return call(std::move(request), a2a::read_agent_card, stop);
}

}  // namespace trimus::coordinator
