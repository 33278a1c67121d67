#include "coordinator/a2a/server/subscription.h"

#include <utility>

namespace trimus::a2a {
namespace {

using namespace std::chrono_literals;

constexpr auto kConfirmInterval = 1s;
// Under the five seconds for which httpx, and so the Python SDK, waits for a read by default.
constexpr auto kKeepAliveInterval = 3s;

constexpr const char* kEventStreamType = "text/event-stream";

std::string frame(const Json& value) { return "data: " + to_text(value) + "\n\n"; }

class EventWriter {
 public:
  EventWriter(std::shared_ptr<Subscription> subscription, Framing framing)
      : subscription_(std::move(subscription)), framing_(std::move(framing)) {}

  std::optional<std::string> operator()() {
    if (has_failed_ || subscription_->is_over()) return std::nullopt;
    std::string piece = next_piece();
    if (piece.empty() && Clock::now() >= keep_alive_at_) piece = ": keep-alive\n\n";
    if (!piece.empty()) keep_alive_at_ = Clock::now() + kKeepAliveInterval;
    return piece;
  }

 private:
  std::string next_piece() {
    try {
      const std::optional<StreamEvent> event = subscription_->next();
      return event ? frame(framing_.event(*event, subscription_->is_over())) : std::string();
    } catch (const Error& error) {
      return fail(error);
    } catch (const http::Error& error) {
      return fail({Fault::internal, error.what()});
    } catch (const coordinator::StoreError&) {
      return fail({Fault::internal, "the coordinator cannot use its store; subscribe again"});
    }
  }

  std::string fail(const Error& error) {
    has_failed_ = true;
    return (framing_.names_errors ? "event: error\n" : "") + frame(framing_.error(error));
  }

  std::shared_ptr<Subscription> subscription_;
  Framing framing_;
  Deadline keep_alive_at_;
  bool has_failed_ = false;
};

}  // namespace

Subscription::Subscription(const coordinator::Call& call, const std::string& task_id, Until until)
    : operations_(call.services, call.caller()),
      until_(until),
      next_event_(operations_.watch(task_id)),
      first_(next_event_(Clock::now())) {}

std::optional<StreamEvent> Subscription::next() {
  std::optional<StreamEvent> event = std::exchange(first_, std::nullopt);
  if (!event) {
    event = next_event_(Clock::now() + kConfirmInterval);
    // Afterwards, so that nothing which happened after a revocation gets out.
    operations_.confirm();
  }
  if (const Status* status = event ? status_of(*event) : nullptr) {
    is_over_ = is_terminal(status->state) ||
               (until_ == Until::ended_or_interrupted && is_interrupted(status->state));
  }
  return event;
}

http::Response event_stream(std::shared_ptr<Subscription> subscription, Framing framing) {
  return {.content_type = kEventStreamType,
          .chunks = EventWriter(std::move(subscription), std::move(framing)),
          .headers = {{"X-Accel-Buffering", "no"}}};  // Or nginx would hold the events back.
}

http::Response single_event(const Json& value) {
  return {.body = frame(value), .content_type = kEventStreamType};
}

}  // namespace trimus::a2a
