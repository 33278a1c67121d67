#include <nlohmann/json.hpp>

#include "coordinator/peering/inviter.h"
#include "shared/os/io.h"
#include "shared/text/units.h"

namespace trimus::coordinator {
namespace {

// It outlasts the longest poll.
constexpr std::chrono::seconds kCallTimeout{75};
constexpr std::chrono::hours kTransferTimeout{6};
// A confirmed task, with the largest prompt escaped throughout.
constexpr std::uint64_t kLargestInviterReply = 64 * kMiB;

class InviterSource final : public WorkSource {
 public:
  InviterSource(PeerDialler dialler, WorkerId inviter, std::uint64_t largest_workspace,
                std::function<void()> on_refused)
      : dialler_(std::move(dialler)),
        inviter_(std::move(inviter)),
        largest_workspace_(largest_workspace),
        on_refused_(std::move(on_refused)) {}

  protocol::HelloReply hello(const protocol::Hello& hello) override {
    return ask<protocol::HelloReply>(hello);
  }
  protocol::SyncReply sync(const protocol::Sync& call) override { return ask<protocol::SyncReply>(call); }
  protocol::ReportReply report(const protocol::Report& report) override {
    return ask<protocol::ReportReply>(report);
  }

  void fetch_workspace(const CompanyId& company, const RunId& run, const std::string& sha256,
                       int fd) override {
    const http::Query query{{"company", company.str()}, {"run", run.str()}, {"sha256", sha256}};
    try {
      call({.url = {.target = http::with_query(protocol::kWorkspacePath, query)},
            .timeout = kTransferTimeout,
            .idle_timeout = kCallTimeout,
            .max_reply_bytes = largest_workspace_},
           [&](std::string_view piece) { write_all(fd, piece); });
    } catch (const http::Unreachable& error) {
      if (error.kind() != http::Unreachable::Kind::too_large) throw;
      throw http::Error(413, "too_large",
                        "the workspace is over the peer's limit of " + format_size(largest_workspace_) +
                            " (limits.workspace_size)");
    }
  }

  protocol::PartReply send_part(const CompanyId& company, const RunId& run, FileKind kind,
                                const protocol::FileIdentity& file, std::uint64_t offset,
                                std::string bytes) override {
    const http::Query query{{"company", company.str()},
                            {"run", run.str()},
                            {"kind", std::string(to_string(kind))},
                            {"sha256", file.sha256},
                            {"size", std::to_string(file.size)},
                            {"offset", std::to_string(offset)}};
    return protocol::PartReply::read(Field(
        post(http::with_query(protocol::kFilePath, query), protocol::kPartContentType, std::move(bytes))));
  }

  void interrupt() override { interrupted_.request_stop(); }

 private:
  template <class Reply, class Message>
  Reply ask(const Message& message) {
    return Reply::read(Field(post(Message::kPath, "application/json", to_text(message.to_json()))));
  }

  Json post(std::string target, const char* content_type, std::string body) {
    std::string reply;
    call({.method = "POST",
          .url = {.target = std::move(target)},
          .headers = {{"Content-Type", content_type}},
          .body = std::move(body),
          .timeout = kTransferTimeout,
          .idle_timeout = kCallTimeout,
          .max_reply_bytes = kLargestInviterReply},
         [&](std::string_view piece) { reply += piece; });
    return parse_json(reply);
  }

  void call(http::OutboundRequest request, const std::function<void(std::string_view)>& receive) {
    try {
      call_inviter(dialler_.access_to(inviter_), std::move(request), interrupted_.get_token(), receive);
    } catch (const http::Error& refusal) {
      if (refusal.status() == 401) on_refused_();
      throw;
    }
  }

  const PeerDialler dialler_;
  const WorkerId inviter_;
  const std::uint64_t largest_workspace_;
  const std::function<void()> on_refused_;
  std::stop_source interrupted_;
};

}  // namespace

std::unique_ptr<WorkSource> make_inviter_source(PeerDialler dialler, const WorkerId& inviter,
                                                std::uint64_t largest_workspace,
                                                std::function<void()> on_refused) {
  return std::make_unique<InviterSource>(std::move(dialler), inviter, largest_workspace,
                                         std::move(on_refused));
}

}  // namespace trimus::coordinator
