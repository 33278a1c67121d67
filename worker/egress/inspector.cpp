#include "worker/egress/inspector.h"

#include <utility>

#include "shared/base/invalid_input.h"
#include "shared/net/hostname.h"
#include "shared/text/strings.h"
#include "worker/egress/dns_message.h"

namespace trimus::worker {
namespace {

constexpr std::string_view kBlanks = " \t\r\n\v\f";
constexpr std::string_view kHttp2Preface = "PRI * HTTP/2.0\r\n";
constexpr std::size_t kMaxClaimBytes = 256;

class OtherHost : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Text, binary, close, ping or pong; the first two also compressed or unfinished. None starts a method.
bool starts_websocket_frame(char byte) {
  return std::string_view("\x81\x82\x88\x89\x8A\xC1\xC2\x01\x02").find(byte) != std::string_view::npos;
}

}  // namespace

std::optional<Inspector::Objection> Inspector::feed(std::string_view bytes, std::string& passed) {
  if (has_objected_) return std::nullopt;
  client_has_spoken_ = true;
  try {
    while (!bytes.empty()) {
      if (doubtful_) {
        doubtful_->feed(bytes, passed);
        if (doubtful_->is_done()) doubtful_.reset();
      } else if (protocol_ == Protocol::unknown_yet) {
        recognise(bytes, passed);
      } else if (protocol_ == Protocol::tls && !tls_->is_done()) {
        tls_->feed(bytes, passed);
      } else if (protocol_ == Protocol::http) {
        http_->feed(bytes, passed);
        // The server may decline to switch, so what follows is recognised afresh and not just let through.
        if (http_->is_done()) protocol_ = Protocol::unknown_yet;
      } else {
        passed += std::exchange(bytes, {});
      }
    }
    return std::nullopt;
  } catch (const OtherHost& other) {
    return object(other.what(), denial_reason::kHostMismatch, "the connection was made to " + host_);
  } catch (const UnreadableRequest& error) {
    return object(host_, denial_reason::kUnreadableRequest, error.what());
  }
}

std::optional<Inspector::Objection> Inspector::finish() {
  const bool is_in_request_line =
      !start_.empty() && !tls_opening_ && line_.verdict() == FirstLine::Verdict::request;
  if (protocol_ != Protocol::unknown_yet || (!doubtful_ && !is_in_request_line)) return std::nullopt;
  std::string discarded;
  return feed("\n", discarded);
}

std::optional<Inspector::Objection> Inspector::note_server_bytes(std::string_view bytes) {
  if (std::exchange(has_heard_server_, true)) return std::nullopt;
  // A server that greets before it is asked anything is no web server, whatever its port.
  server_spoke_first_ = !client_has_spoken_;
  if (tls_) tls_->note_answer(bytes);
  if (server_spoke_first_ || tls_ || http_ || is_http2_ || has_objected_) return std::nullopt;

  // However the client disguised its request, the answer shows what the server took it for.
  const bool is_http = bytes.starts_with("HTTP/1.");
  if (!is_http && !starts_server_hello(bytes)) return std::nullopt;
  protocol_ = is_http ? Protocol::http : Protocol::tls;
  return object(host_, denial_reason::kUnreadableRequest,
                "the server speaks HTTP or TLS, and the request was neither");
}

Inspector::Objection Inspector::object(std::string name, const char* reason, std::string detail) {
  has_objected_ = true;
  return {{std::move(name), port_, reason}, std::move(detail)};
}

void Inspector::recognise(std::string_view& bytes, std::string& passed) {
  if (is_tls_record_type(start_.empty() ? bytes.front() : start_.front()))
    return recognise_tls(bytes, passed);
  const std::string_view blanks = is_web_port(port_) ? kBlanks : kLenientBlanks;
  if (start_.empty() && blanks.find(bytes.front()) != std::string_view::npos) {
    // Servers skip these before a request.
    passed += take_front(bytes, bytes.find_first_not_of(blanks));
    return;
  }
  recognise_http(bytes, passed);
}

// Off the web ports, the bytes may be another protocol's, which waits for an answer to them. So they pass
// until a hello starts. No server acts on so little of one.
void Inspector::recognise_tls(std::string_view& bytes, std::string& passed) {
  if (!is_web_port(port_)) {
    if (!tls_opening_) tls_opening_.emplace();
    const std::string_view before = bytes;
    const TlsOpening::Verdict verdict = tls_opening_->feed(bytes);
    // The byte that shows a hello is held with the rest of it.
    const std::size_t harmless =
        before.size() - bytes.size() - (verdict == TlsOpening::Verdict::hello ? 1 : 0);
    bytes = before;
    keep(bytes.substr(0, harmless));
    passed += take_front(bytes, harmless);
    if (verdict == TlsOpening::Verdict::other) protocol_ = Protocol::other;
    if (verdict != TlsOpening::Verdict::hello) return;
  }
  protocol_ = Protocol::tls;
  const std::string opening = std::exchange(start_, {});
  if (opening.size() > kMaxHeldBytes) throw UnreadableRequest("too much comes before the TLS hello");
  std::string_view again = opening;
  std::string discarded;
  tls_.emplace(host_check(), opening.size()).feed(again, discarded);
}

// An unfinished first line is passed on: no server acts on a part of a request, while another protocol may be
// waiting for an answer to it.
void Inspector::recognise_http(std::string_view& bytes, std::string& passed) {
  if (!is_past_method_) {
    const std::size_t blank = bytes.find_first_of(is_web_port(port_) ? kBlanks : kLenientBlanks);
    if (blank != 0 && !is_http_token(bytes.substr(0, blank))) {
      const bool asked_to_switch = http_.has_value();
      require_fit(asked_to_switch && start_.empty() && starts_websocket_frame(bytes.front()));
      protocol_ = Protocol::other;
      return;
    }
    is_past_method_ = blank != std::string_view::npos;
  }
  const std::string_view piece = take_line(bytes);
  keep(piece);
  line_.feed(piece);
  const bool is_whole = piece.back() == '\n';
  if (start_.size() > kMaxHeldBytes &&
      (is_web_port(port_) || (is_whole && line_.verdict() == FirstLine::Verdict::request))) {
    protocol_ = Protocol::http;
    throw UnreadableRequest("the first line is too long");
  }
  if (is_whole) return judge_line(piece, passed);
  passed += piece;
}

void Inspector::judge_line(std::string_view last_piece, std::string& passed) {
  const std::string text = std::exchange(start_, {});
  const FirstLine line = std::exchange(line_, {});
  is_past_method_ = false;
  // A rule that names its port is the way to allow HTTP/2 without TLS, whose hosts cannot be checked.
  is_http2_ = text == kHttp2Preface && !is_web_port(port_);
  const FirstLine::Verdict verdict = is_http2_ ? FirstLine::Verdict::other : line.verdict();
  if (verdict == FirstLine::Verdict::request) {
    protocol_ = Protocol::http;
    std::string_view whole = text;
    return http_.emplace(host_check(), text.size() - last_piece.size()).feed(whole, passed);
  }
  require_fit(text.starts_with("SSH-2.0-") && !line.has_version());  // Code hosts offer SSH on 443.
  if (verdict == FirstLine::Verdict::doubtful) {
    doubtful_.emplace(host_check());
  } else {
    protocol_ = Protocol::other;
  }
  passed += last_piece;
}

void Inspector::keep(std::string_view piece) { start_ += piece.substr(0, kMaxHeldBytes + 1 - start_.size()); }

// For what is not HTTP or TLS.
void Inspector::require_fit(bool fits_web_port) {
  if (!is_web_port(port_) || fits_web_port || server_spoke_first_) return;
  protocol_ = Protocol::http;
  throw UnreadableRequest("ports 80 and 443 carry only HTTP/1, WebSockets, TLS and SSH");
}

HostCheck Inspector::host_check() const {
  return [this](std::string_view claim) {
    claim = claim.substr(0, kMaxClaimBytes);
    try {
      if (Hostname::parse(claim).str() == host_) return;
    } catch (const InvalidInput&) {
      // Ignored: what is no hostname is not this host either.
    }
    throw OtherHost(dns::printable_name(split(claim, '.')));
  };
}

}  // namespace trimus::worker
