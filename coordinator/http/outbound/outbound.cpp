#include "coordinator/http/outbound/outbound.h"

#include <fmt/core.h>
#include <httplib.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "coordinator/http/outbound/outbound_connection.h"
#include "shared/base/invalid_input.h"
#include "shared/base/version.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::http {
namespace {

using Kind = OutboundError::Kind;

constexpr std::size_t kMaxHeadBytes = 64 * kKiB;
// The library matches this line with std::regex, which recurses for each character.
constexpr std::size_t kMaxStatusLineBytes = 512;

bool is_token(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) {
    return c > ' ' && c < 0x7F && std::string_view("\"(),/:;<=>?@[\\]{}").find(c) == std::string_view::npos;
  });
}

// The library would decode and encode the query again, which spoils a signed URL.
std::string write_head(const OutboundRequest& request) {
  if (!is_token(request.method) || request.method == "CONNECT")
    throw InvalidInput(quote(request.method) + " is not a method that can be sent");
  const std::string& target = request.url.target;
  if (!target.starts_with('/') || std::ranges::any_of(target, [](unsigned char c) { return c <= ' '; }))
    throw InvalidInput("the URL's path must start with a slash, and be percent-encoded");
  std::string head = fmt::format("{} {} HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n", request.method,
                                 target, request.url.authority());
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
  explicit ReplyStream(OutboundConnection& connection) : connection_(connection) {}

  // Reads up to the end of the final head, past any such as `103 Early Hints`.
  void await_head() {
    while (true) {
      const std::size_t end = buffer_.find("\r\n\r\n", position_);
      const std::string_view head = std::string_view(buffer_).substr(position_);
      if (!std::string_view("HTTP/1.").starts_with(head.substr(0, 7)) ||
          std::min(head.find("\r\n"), head.size()) > kMaxStatusLineBytes) {
        connection_.fail(Kind::broken, "sent a reply that is not HTTP");
      }
      if (std::min(end, buffer_.size()) > kMaxHeadBytes)
        connection_.fail(Kind::too_large, "sent more than " + format_size(kMaxHeadBytes) + " of headers");
      if (end == std::string::npos) {
        if (connection_.receive(buffer_)) continue;
        connection_.fail(Kind::broken,
                         buffer_.empty() ? "closed the connection without a reply" : "broke off its reply");
      }
      if (head.substr(8, 2) != " 1") return;
      position_ = end + 4;
    }
  }

  ssize_t read(char* data, size_t size) override {
    if (position_ == buffer_.size()) {
      buffer_.clear();
      position_ = 0;
      connection_.receive(buffer_);
    }
    const std::size_t copied = buffer_.copy(data, size, position_);
    position_ += copied;
    return static_cast<ssize_t>(copied);
  }

  ssize_t write(const char* /*data*/, size_t size) override { return static_cast<ssize_t>(size); }
  bool is_readable() const override { return position_ < buffer_.size(); }
  bool wait_readable() const override { return true; }
  bool wait_writable() const override { return true; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return INVALID_SOCKET; }
  time_t duration() const override { return 0; }

 private:
  OutboundConnection& connection_;
  std::string buffer_;
  std::size_t position_ = 0;
};

// Only the parser, since the library's send() repeats a request if the server closes the connection early.
class ReplyParser final : public httplib::ClientImpl {
 public:
  ReplyParser() : ClientImpl("unused") { set_decompress(false); }
  using ClientImpl::process_request;
};

void read_reply(OutboundConnection& connection, const OutboundRequest& request,
                const ReplyReceiver& receiver) {
  ReplyStream stream(connection);
  stream.await_head();

  bool has_head = false;
  std::uint64_t body_bytes = 0;
  httplib::Request reading;
  reading.method = request.method;
  reading.response_handler = [&](const httplib::Response& response) {
    has_head = true;
    ReplyHead head{.status = response.status};
    for (const auto& [name, value] : response.headers) head.headers.emplace_back(to_lower(name), value);
    return !receiver.on_head || receiver.on_head(head);
  };
  reading.content_receiver = [&](const char* data, std::size_t size, auto /*offset*/, auto /*total*/) {
    body_bytes += size;
    if (body_bytes > request.max_reply_bytes)
      connection.fail(Kind::too_large, "sent a reply of more than " + format_size(request.max_reply_bytes));
    return !receiver.on_body || receiver.on_body({data, size});
  };

  httplib::Response response;
  httplib::Error error = httplib::Error::Success;
  if (ReplyParser().process_request(stream, reading, response, true, error)) {
    if (!has_head) reading.response_handler(response);  // The library skips it when there can be no body.
  } else if (error != httplib::Error::Canceled) {
    connection.fail(Kind::broken, has_head ? "broke off its reply" : "sent a reply that is not HTTP");
  }
}

void add_authorities(X509_STORE* store, std::string_view pem) {
  for (const auto& authority : openssl::read_certificates(pem))
    openssl::require(::X509_STORE_add_cert(store, authority.get()), "trust an authority");
}

// Reading the system's authorities takes far longer than a call, so the process does it once.
X509_STORE* system_authorities(const std::string& extra_pem) {
  static std::mutex mutex;
  static std::map<std::string, openssl::Owned<SSL_CTX>> holders;
  const std::lock_guard lock(mutex);
  if (!holders.contains(extra_pem)) {
    auto holder = openssl::own(::SSL_CTX_new(::TLS_client_method()), "set up TLS");
    openssl::require(::SSL_CTX_set_default_verify_paths(holder.get()), "read the system's authorities");
    if (!extra_pem.empty()) add_authorities(::SSL_CTX_get_cert_store(holder.get()), extra_pem);
    holders.emplace(extra_pem, std::move(holder));
  }
  return ::SSL_CTX_get_cert_store(holders.at(extra_pem).get());
}

openssl::Owned<SSL_CTX> make_context(const OutboundOptions& options) {
  auto context = openssl::own(::SSL_CTX_new(::TLS_client_method()), "set up TLS");
  openssl::require(SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION), "require TLS 1.2");
  ::SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  // Many servers close without a close_notify. A reply that states its length is still checked against it.
  ::SSL_CTX_set_options(context.get(), SSL_OP_IGNORE_UNEXPECTED_EOF);
  if (options.trusted_pem.empty()) {
    ::SSL_CTX_set1_cert_store(context.get(), system_authorities(options.extra_trusted_pem));
  } else {
    add_authorities(::SSL_CTX_get_cert_store(context.get()), options.trusted_pem);
  }
  if (options.identity)
    openssl::use_identity(context.get(), options.identity->certificate_pem, options.identity->key_pem);
  return context;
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

void check_header(std::string_view name, std::string_view value) {
  constexpr std::array<std::string_view, 8> kFraming{"connection", "content-length",    "expect",  "host",
                                                     "te",         "transfer-encoding", "trailer", "upgrade"};
  if (!is_token(name)) throw InvalidInput(quote(name) + " is not a header's name");
  if (std::ranges::count(kFraming, to_lower(name)) > 0)
    throw InvalidInput("the header " + quote(name) + " belongs to the connection; leave it out");
  if (std::ranges::any_of(value, [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7F; }))
    throw InvalidInput("the value of the header " + quote(name) + " holds a line break or control character");
}

struct OutboundClient::State {
  OutboundOptions options;
  EventFd interruption;
};

OutboundClient::OutboundClient(OutboundOptions options) : state_(std::make_unique<State>()) {
  state_->options = std::move(options);
}
OutboundClient::~OutboundClient() = default;

void OutboundClient::stream(const OutboundRequest& request, const ReplyReceiver& receiver) {
  const std::string head = write_head(request);
  const auto context = request.url.uses_tls ? make_context(state_->options) : nullptr;
  OutboundConnection connection(request, state_->interruption);
  connection.dial(state_->options.consent);
  if (context) connection.start_tls(context.get());
  connection.send(head + request.body);
  read_reply(connection, request, receiver);
}

OutboundReply OutboundClient::fetch(const OutboundRequest& request) {
  OutboundReply reply;
  stream(request, {.on_head =
                       [&](const ReplyHead& head) {
                         reply.head = head;
                         return true;
                       },
                   .on_body =
                       [&](std::string_view piece) {
                         reply.body += piece;
                         return true;
                       }});
  return reply;
}

void OutboundClient::interrupt() { state_->interruption.set(); }

}  // namespace trimus::http
