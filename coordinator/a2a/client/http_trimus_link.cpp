#include <fmt/core.h>

#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "coordinator/a2a/client/a2a_client.h"
#include "coordinator/a2a/client/trimus_link.h"
#include "shared/model/outcome.h"

namespace trimus::coordinator {
namespace {

constexpr std::chrono::seconds kReplyPatience{30};

class HttpTrimusLink final : public TrimusLink {
 public:
  HttpTrimusLink(PeerAccessSource access, const a2a::Interface& chosen)
      : access_(std::move(access)), client_(access_, chosen), service_(http::Url::parse(chosen.url)) {}

  a2a::Task send(const a2a::SendRequest& request, const std::stop_token& stop) override {
    a2a::StreamEvent answer = client_.send(request, kReplyPatience, stop);
    if (auto* task = std::get_if<a2a::Task>(&answer)) return std::move(*task);
    throw bad_reply("it holds no task");
  }

  a2a::Task get(const std::string& task_id, const std::stop_token& stop) override {
    return client_.get(task_id, stop);
  }

  a2a::Task cancel(const std::string& task_id, const std::stop_token& stop) override {
    return client_.cancel(task_id, stop);
  }

  bool has_upload(const std::string& sha256, const std::stop_token& stop) override {
    try {
      const Json reply = call_peer_for_json(access_, {.url = url_of(kCallerUploadsPath + sha256)}, stop);
      return read_from_peer([&] { return protocol::PartReply::read(Field(reply)); }).complete;
    } catch (...) {
      // If it will not say, it may still take the file.
      if (current_peer_error().reason() == std::string_view(reason::kPeerRejected)) return false;
      throw;
    }
  }

  protocol::PartReply upload(const protocol::FileIdentity& file, std::uint64_t offset, std::string bytes,
                             const std::stop_token& stop) override {
    PeerRequest request{.method = "POST",
                        .url = url_of(fmt::format("{}{}?size={}&offset={}", kCallerUploadsPath, file.sha256,
                                                  file.size, offset)),
                        .body = std::move(bytes),
                        .content_type = protocol::kPartContentType};
    const Json reply = call_peer_for_json(access_, std::move(request), stop);
    return read_from_peer([&] { return protocol::PartReply::read(Field(reply)); });
  }

  TurnLog read_log(const TaskId& turn, std::uint64_t offset, std::chrono::seconds wait,
                   const std::stop_token& stop) override {
    const std::string target =
        fmt::format("{}{}/log?offset={}&wait={}", kCallerTurnsPath, turn.str(), offset, wait.count());
    const Json reply =
        call_peer_for_json(access_, {.url = url_of(target), .idle_timeout = wait + kReplyPatience}, stop);
    return read_from_peer([&] { return TurnLog::read(Field(reply)); });
  }

  void read_file(const TaskId& turn, FileKind kind, std::uint64_t offset, const ByteSink& sink,
                 const std::stop_token& stop) override {
    const auto pass_on = [&](std::string_view bytes) {
      sink(bytes);
      return true;
    };
    call_peer(access_,
              {.url = url_of(
                   fmt::format("{}{}/{}?offset={}", kCallerTurnsPath, turn.str(), to_string(kind), offset)),
               .accept = protocol::kPartContentType,
               .max_reply_bytes = std::numeric_limits<std::uint64_t>::max()},
              {.on_body = pass_on}, stop);
  }

 private:
  http::Url url_of(std::string target) const {
    return {.endpoint = service_.endpoint, .uses_tls = service_.uses_tls, .target = std::move(target)};
  }

  const PeerAccessSource access_;
  const A2aClient client_;
  const http::Url service_;
};

}  // namespace

std::unique_ptr<TrimusLink> make_http_trimus_link(PeerAccessSource access, const PeerCard& card) {
  return std::make_unique<HttpTrimusLink>(std::move(access), card.chosen);
}

}  // namespace trimus::coordinator
