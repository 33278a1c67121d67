#include "tests/faults/tap.h"

#include <future>
#include <nlohmann/json.hpp>

#include "certs/authority.h"
#include "coordinator/http/server/server.h"
#include "shared/text/units.h"

namespace trimus::faults {
namespace {

using namespace std::chrono_literals;

bool is_dropped_by(FaultKind fault, const std::string& call, const Json& reply) {
  if (fault == FaultKind::drop_claim_reply) return reply.contains("offers");
  if (fault == FaultKind::drop_confirm_reply) return reply.contains("starts");
  if (fault == FaultKind::drop_report_reply) return call == "report" || reply.contains("log_sizes");
  return fault == FaultKind::drop_submit_reply && call == "tasks";
}

// The server closes a connection whose body ends early.
http::Response broken_connection() {
  return {.stream = [] { return std::string(); }, .stream_size = 1};
}

}  // namespace

Tap::Tap(const test::NetworkNamespace& network, std::string prefix, http::ClientOptions coordinator)
    : prefix_(std::move(prefix)), coordinator_(std::move(coordinator)) {
  const auto authority = certs::Authority::create(wall_now());
  network.run_inside([&] {
    server_ = std::make_unique<http::Server>(http::ServerOptions{
        .listen = {"127.0.0.1", 0}, .identity = authority.issue_server({"127.0.0.1"}, wall_now(), 24h)});
    server_->route("POST", prefix_ + ":call", [this](http::Request& request) { return forward(request); });
    server_->route("GET", prefix_ + ":call",
                   [this](http::Request& request) { return forward_download(request); });
    server_->start();
  });
  entrance_ = {.url = {{"127.0.0.1", server_->port()}}, .trusted_pem = authority.certificate_pem()};
}

Tap::~Tap() { server_->stop(); }

http::Response Tap::forward(http::Request& request) {
  request.mark_authenticated("its host");
  const std::string call = request.parameter("call");
  const std::string target = http::with_query(prefix_ + call, request.query());
  const std::string type = request.header("Content-Type");
  std::string body = request.read_body(64 * kMiB);

  try {
    Json reply;
    call_onward(request, [&](http::Client& client) {
      reply = client.send("POST", target, std::move(body), type.c_str());
    });
    return takes(call, reply) ? broken_connection() : http::json_response(reply);
  } catch (const http::Unreachable&) {
    return broken_connection();
  }
}

http::Response Tap::forward_download(http::Request& request) {
  request.mark_authenticated("its host");
  const std::string target = http::with_query(prefix_ + request.parameter("call"), request.query());
  std::string bytes;
  try {
    call_onward(request, [&](http::Client& client) {
      client.download(target, [&](std::string_view piece) { bytes += piece; });
    });
    return {.body = std::move(bytes), .content_type = "application/octet-stream"};
  } catch (const http::Unreachable&) {
    return broken_connection();
  }
}

void Tap::call_onward(http::Request& request, const std::function<void(http::Client&)>& call) {
  const std::string token = request.bearer_token().value_or("");
  std::unique_ptr<http::Client> onward;
  {
    const std::lock_guard lock(mutex_);
    if (auto idle = idle_.extract(token)) onward = std::move(idle.mapped());
  }
  if (!onward) {
    http::ClientOptions options = coordinator_;
    options.bearer_token = token;
    onward = std::make_unique<http::Client>(options);
  }
  auto pending = std::async(std::launch::async, call, std::ref(*onward));
  while (pending.wait_for(50ms) != std::future_status::ready) {
    if (!request.client_is_gone()) continue;
    onward->interrupt();
    pending.wait();
    onward.reset();
  }
  pending.get();
  const std::lock_guard lock(mutex_);
  if (onward) idle_.emplace(token, std::move(onward));
}

bool Tap::takes(const std::string& call, const Json& reply) {
  const std::lock_guard lock(mutex_);
  if (!wanted_ || !is_dropped_by(*wanted_, call, reply)) return false;
  wanted_.reset();
  ++dropped_;
  return true;
}

void Tap::drop_next(std::optional<FaultKind> kind) {
  const std::lock_guard lock(mutex_);
  wanted_ = kind;
}

std::size_t Tap::dropped() const {
  const std::lock_guard lock(mutex_);
  return dropped_;
}

}  // namespace trimus::faults
