#include "shared/http/client.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "shared/http/error_about_task.h"
#include "shared/http/socket.h"
#include "shared/json/field.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::http {
namespace {

constexpr std::chrono::seconds kConnectTimeout{10};
constexpr std::chrono::seconds kConnectTimeoutWithFallbacks{3};
// The parser gives 4 KiB at a time, and whoever downloads a file makes a system call for each piece.
constexpr std::size_t kDownloadPieceBytes = 128 * kKiB;
constexpr std::uint64_t kMaxJsonReplyBytes = 100 * kMiB;

[[noreturn]] void throw_refusal(const OutboundReply& reply) {
  const int status = reply.head.status;
  try {
    const Json body = parse_json(reply.body);
    const Field error = Field(body).at("error");
    const std::string code = error.at("code").text();
    const std::string message = error.at("message").text();
    if (const auto task = error.find("task")) throw ErrorAboutTask({status, code, message}, task->text());
    throw Error(status, code, message);
  } catch (const InvalidInput&) {
    throw Error(status, "unexpected_reply",
                fmt::format("the server answered {} with {}", status, quote(reply.body)));
  }
}

std::string explain_distrust(const Unreachable::Details& failure, const std::string& host) {
  if (openssl::is_name_mismatch(failure.verify_result))
    return fmt::format("its certificate does not name {0}; start the coordinator with `--advertise {0}`",
                       host);
  const bool ahead = failure.verify_result == X509_V_ERR_CERT_HAS_EXPIRED;
  if (!ahead && failure.verify_result != X509_V_ERR_CERT_NOT_YET_VALID)
    return failure.cause + "; check the CA file";
  return fmt::format(
      "its certificate {} by this host's clock, which must be {} the coordinator's; set the clock, as with "
      "`timedatectl set-ntp true`",
      ahead ? "has expired" : "is not yet valid", ahead ? "ahead of" : "behind");
}

[[noreturn]] void throw_unreachable(const Unreachable& error, const Url& url,
                                    const std::optional<Proxy>& proxy) {
  const std::string way = proxy ? " through the proxy " + proxy->endpoint.str() : "";
  throw Unreachable(error.describe(url.str() + way), error.details());
}

}  // namespace

struct Client::Coordinator {
  Coordinator(Url address, const ConnectionOptions& options) : url(std::move(address)), connection(options) {}

  Url url;
  Connection connection;
};

Client::Client(const ClientOptions& options)
    : bearer_token_(options.bearer_token), proxy_(options.proxy), read_timeout_(options.read_timeout) {
  const auto timeout = options.fallbacks.empty() ? kConnectTimeout : kConnectTimeoutWithFallbacks;
  const ConnectionOptions way{.tls = openssl::client_context(),
                              .proxy = proxy_,
                              .connect_timeout = timeout,
                              .handshake_timeout = timeout,
                              .stop_fd = interruption_.fd(),
                              .keeps_alive = true};
  openssl::restrict_trust(way.tls.get(), options.trusted_pem);
  if (options.identity)
    openssl::use_identity(way.tls.get(), options.identity->certificate_pem, options.identity->key_pem);
  servers_.push_back(std::make_unique<Coordinator>(options.url, way));
  for (const Url& url : options.fallbacks) servers_.push_back(std::make_unique<Coordinator>(url, way));
}

Client::~Client() = default;

Json Client::get(std::string_view path, const Query& query) {
  return send("GET", with_query(path, query), {});
}
Json Client::post(std::string_view path, const Json& body) { return send("POST", path, to_text(body)); }
Json Client::remove(std::string_view path, const Query& query) {
  return send("DELETE", with_query(path, query), {});
}

OutboundRequest Client::request_for(std::string_view method, std::string_view target) const {
  OutboundRequest request{.method = std::string(method),
                          .url = {.target = std::string(target)},
                          .timeout = std::nullopt,
                          .idle_timeout = read_timeout_,
                          .max_reply_bytes = kMaxJsonReplyBytes};
  if (!bearer_token_.empty()) request.headers.emplace_back("Authorization", "Bearer " + bearer_token_);
  return request;
}

void Client::stream(OutboundRequest& request, const ReplyReceiver& receiver) {
  request.url.endpoint = url().endpoint;
  try {
    servers_[current_]->connection.stream(request, receiver);
  } catch (const Untrusted& error) {
    throw Untrusted("cannot trust " + url().str() + ": " +
                    explain_distrust(error.details(), url().endpoint.host));
  } catch (const Unreachable& error) {
    // Only a server that has proved to be the coordinator can say so, which lets a worker take it as final.
    if (error.kind() == Unreachable::Kind::rejected)
      throw Error(401, "unauthenticated", url().str() + " refused our certificate: " + error.details().cause);
    throw_unreachable(error, url(), proxy_);
  }
}

Json Client::send(std::string_view method, std::string_view target, std::string body,
                  const char* content_type) {
  OutboundRequest request = request_for(method, target);
  request.body = std::move(body);
  if (!request.body.empty()) request.headers.emplace_back("Content-Type", content_type);
  OutboundReply reply;
  const auto call = [&] {
    stream(request, keep_whole(reply));
    if (reply.head.status / 100 != 2) throw_refusal(reply);
  };
  fail_over(call, [&] { return method == "GET"; });
  try {
    return parse_json(reply.body);
  } catch (const InvalidInput& error) {
    throw Error(502, "unexpected_reply", "the reply of " + url().str() + " is " + error.what());
  }
}

void Client::download(std::string_view target, const std::function<void(std::string_view)>& receive) {
  OutboundRequest request = request_for("GET", target);
  request.max_reply_bytes = kAnySize;
  bool has_begun = false;
  std::string gathered;
  const auto pass_on = [&] {
    if (!gathered.empty()) receive(gathered);
    gathered.clear();
  };
  std::size_t piece_bytes = 0;
  const auto on_head = [&](const ReplyHead& head) {
    // A reply of unknown length is a stream, whose pieces must not wait.
    piece_bytes = head.header("content-length").empty() ? 0 : kDownloadPieceBytes;
    return true;
  };
  const auto gather = [&](std::string_view piece) {
    has_begun = true;
    if (gathered.append(piece).size() >= piece_bytes) pass_on();
    return true;
  };
  const auto call = [&] {
    std::optional<OutboundReply> refusal;
    try {
      stream(request, keep_refusal(refusal, {on_head, gather}));
    } catch (const Unreachable&) {
      // Less than a piece, unless it was the receiver that threw. The caller can go on from after it.
      if (gathered.size() < piece_bytes) pass_on();
      throw;
    }
    pass_on();
    if (refusal) throw_refusal(*refusal);
  };
  fail_over(call, [&] { return !has_begun; });
}

void Client::fail_over(const std::function<void()>& call, const std::function<bool()>& may_repeat) {
  for (std::size_t untried = servers_.size();;) {
    const auto move_on = [&] {
      current_ = (current_ + 1) % servers_.size();
      return --untried > 0;
    };
    try {
      return call();
    } catch (const Unreachable& error) {
      if (!move_on() || (error.may_have_started() && !may_repeat())) throw;
    } catch (const Error& refusal) {
      if (!refusal.is_outage() || !move_on()) throw;
    }
  }
}

const Url& Client::url() const { return servers_[current_]->url; }

std::vector<std::string> fetch_presented_certificates(const Url& url, const std::optional<Proxy>& proxy) {
  const ConnectionOptions way{
      .tls = openssl::client_context(), .proxy = proxy, .handshake_timeout = kConnectTimeout};
  ::SSL_CTX_set_verify(way.tls.get(), SSL_VERIFY_NONE, nullptr);
  try {
    const std::unique_ptr<Socket> socket = dial(url, way);
    const auto* chain = ::SSL_get_peer_cert_chain(socket->session());
    std::vector<std::string> presented(static_cast<std::size_t>(std::max(sk_X509_num(chain), 0)));
    for (int i = 0; std::string& pem : presented) pem = openssl::to_pem(sk_X509_value(chain, i++));
    return presented;
  } catch (const Unreachable& error) {
    throw_unreachable(error, url, proxy);
  }
}

}  // namespace trimus::http
