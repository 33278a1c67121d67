#include "shared/http/connection.h"

#include <fmt/core.h>
#include <httplib.h>
#include <poll.h>

#include <algorithm>
#include <array>

#include "shared/base/invalid_input.h"
#include "shared/base/version.h"
#include "shared/http/client_call.h"
#include "shared/http/proxying.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::http {
namespace {

bool is_token(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) {
    return c > ' ' && c < 0x7F && std::string_view("\"(),/:;<=>?@[\\]{}").find(c) == std::string_view::npos;
  });
}

// The library would decode and encode the query again, which spoils a signed URL.
std::string write_head(const OutboundRequest& request, bool keeps_alive, const Proxy* forwarder) {
  if (!is_token(request.method) || request.method == "CONNECT")
    throw InvalidInput(quote(request.method) + " is not a method that can be sent");
  const std::string& target = request.url.target;
  if (!target.starts_with('/') || std::ranges::any_of(target, [](unsigned char c) { return c <= ' '; }))
    throw InvalidInput("the URL's path must start with a slash, and be percent-encoded");
  std::string head =
      fmt::format("{} {}{} HTTP/1.1\r\nHost: {}\r\n", request.method,
                  forwarder != nullptr ? request.url.origin() : "", target, request.url.authority());
  if (forwarder != nullptr) head += authorization_line(*forwarder);
  if (!keeps_alive) head += "Connection: close\r\n";
  if (!request.body.empty() || request.method.starts_with('P'))  // POST, PUT and PATCH.
    head += fmt::format("Content-Length: {}\r\n", request.body.size());
  bool names_agent = false;
  for (const auto& [name, value] : request.headers) {
    check_header(name, value);
    names_agent = names_agent || to_lower(name) == "user-agent";
    head.append(name).append(": ").append(value).append("\r\n");
  }
  if (!names_agent) head += fmt::format("User-Agent: trimus/{}\r\n", version());
  return head + "\r\n";
}

// The reply, as the library's parser reads it. What the library writes is dropped: the request has been sent.
class ReplyStream final : public httplib::Stream {
 public:
  explicit ReplyStream(ClientCall& call) : call_(call) {}

  ssize_t read(char* data, size_t size) override { return static_cast<ssize_t>(call_.read(data, size)); }
  ssize_t write(const char* /*data*/, size_t size) override { return static_cast<ssize_t>(size); }
  bool is_readable() const override { return call_.has_unread_input(); }
  bool wait_readable() const override { return true; }
  bool wait_writable() const override { return true; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return INVALID_SOCKET; }
  time_t duration() const override { return 0; }

 private:
  ClientCall& call_;
};

// Only the parser, since the library's send() repeats a request if the server closes the connection early.
class ReplyParser final : public httplib::ClientImpl {
 public:
  ReplyParser() : ClientImpl("unused") { set_decompress(false); }
  using ClientImpl::process_request;
};

// Whether the connection can carry another request.
bool read_reply(ClientCall& call, const OutboundRequest& request, const ReplyReceiver& receiver,
                const Proxy* forwarder) {
  using enum Unreachable::Kind;
  if (const std::string_view status = call.await_head(); forwarder != nullptr && status == "407")
    call.fail_at_proxy(*forwarder, "it " + describe_proxy_refusal(status));

  bool has_head = false;
  std::uint64_t body_bytes = 0;
  httplib::Request reading;
  reading.method = request.method;
  reading.response_handler = [&](const httplib::Response& response) {
    has_head = true;
    ReplyHead head{.status = response.status};
    for (const auto& [name, value] : response.headers) head.headers.emplace_back(to_lower(name), value);
    // An error may be the proxy's own page, which can quote the request with its login.
    const bool may_hold_login = forwarder != nullptr && !forwarder->login.empty() && head.status >= 400;
    return (!receiver.on_head || receiver.on_head(head)) && !may_hold_login;
  };
  reading.content_receiver = [&](const char* data, std::size_t size, auto /*offset*/, auto /*total*/) {
    body_bytes += size;
    if (body_bytes > request.max_reply_bytes)
      call.fail(too_large, "sent a reply of more than " + format_size(request.max_reply_bytes));
    return !receiver.on_body || receiver.on_body({data, size});
  };

  ReplyStream stream(call);
  httplib::Response response;
  httplib::Error error = httplib::Error::Success;
  if (!ReplyParser().process_request(stream, reading, response, true, error)) {
    if (error == httplib::Error::Canceled) return false;
    call.fail(broken, has_head ? "broke off its reply" : "sent a reply that is not HTTP");
  }
  if (!has_head) reading.response_handler(response);  // The library skips it when there can be no body.
  return response.version == "HTTP/1.1" && to_lower(response.get_header_value("Connection")) != "close" &&
         !call.has_unread_input();
}

}  // namespace

std::string ReplyHead::header(std::string_view name) const {
  const auto found = std::ranges::find_if(headers, [&](const auto& field) { return field.first == name; });
  return found == headers.end() ? "" : found->second;
}

std::string ReplyHead::media_type() const {
  const std::string type = header("content-type");
  return to_lower(trim(std::string_view(type).substr(0, type.find(';'))));
}

ReplyReceiver keep_whole(OutboundReply& reply) {
  const auto on_head = [&reply](const ReplyHead& head) {
    reply = {.head = head};
    return true;
  };
  const auto on_body = [&reply](std::string_view piece) {
    reply.body += piece;
    return true;
  };
  return {on_head, on_body};
}

ReplyReceiver keep_refusal(std::optional<OutboundReply>& refusal, const ReplyReceiver& on_success) {
  const auto on_head = [&refusal, next = on_success.on_head](const ReplyHead& head) {
    if (head.status / 100 != 2) refusal = {.head = head};
    return refusal || !next || next(head);
  };
  const auto on_body = [&refusal, next = on_success.on_body](std::string_view piece) {
    return refusal ? refusal->body.append(piece).size() < kMaxRefusalBytes : !next || next(piece);
  };
  return {on_head, on_body};
}

void check_header(std::string_view name, std::string_view value) {
  constexpr std::array<std::string_view, 8> kFraming{"connection", "content-length",    "expect",  "host",
                                                     "te",         "transfer-encoding", "trailer", "upgrade"};
  if (!is_token(name)) throw InvalidInput(quote(name) + " is not a header's name");
  if (std::ranges::count(kFraming, to_lower(name)) > 0)
    throw InvalidInput("the header " + quote(name) + " belongs to the connection; leave it out");
  if (std::ranges::any_of(value, [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7F; }))
    throw InvalidInput("the value of the header " + quote(name) + " holds a line break or control character");
}

Connection::Connection(ConnectionOptions options) : options_(std::move(options)) {}

Connection::Connection(ConnectionOptions options, UniqueFd connected)
    : options_(std::move(options)), idle_(std::make_unique<Socket>(std::move(connected), options_.stop_fd)) {}

Connection::~Connection() = default;

void Connection::stream(const OutboundRequest& request, const ReplyReceiver& receiver) {
  // Plain HTTP is handed to a proxy as it is, since most of them open tunnels only to port 443.
  const Proxy* forwarder = options_.proxy && !request.url.uses_tls ? &*options_.proxy : nullptr;
  std::string head = write_head(request, options_.keeps_alive, forwarder);
  // Between two replies, a server speaks only to close the connection.
  if (options_.keeps_alive && idle_ && (idle_->has_pending() || idle_->wait_for(POLLIN, Deadline::min())))
    idle_.reset();
  const bool is_connected = idle_ != nullptr;
  ClientCall call(request, options_, std::move(idle_));
  if (!is_connected) call.dial();
  const bool sent_all = call.send_request(std::move(head));
  if (read_reply(call, request, receiver, forwarder) && sent_all && options_.keeps_alive)
    idle_ = call.release();
}

std::unique_ptr<Socket> dial(const Url& url, const ConnectionOptions& options) {
  const OutboundRequest request{.url = url};
  ClientCall call(request, options, nullptr);
  call.dial();
  return call.release();
}

}  // namespace trimus::http
