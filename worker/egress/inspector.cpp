#include "worker/egress/inspector.h"

#include <algorithm>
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

bool is_tls_record_type(char byte) { return byte >= 20 && byte <= 24; }

// Text, binary, close, ping or pong; the first two also compressed or unfinished. None starts a method.
bool starts_websocket_frame(char byte) {
  return std::string_view("\x81\x82\x88\x89\x8A\xC1\xC2\x01\x02").find(byte) != std::string_view::npos;
}

// Wider than what HttpCheck accepts: a line that only a lenient server would take for a request must be
// refused there, and not pass as another protocol.
bool resembles_request_line(std::string_view line) {
  std::string text = to_lower(trim(line));
  std::ranges::replace_if(text, [](char c) { return kBlanks.find(c) != std::string_view::npos; }, ' ');
  const std::string_view last_word = std::string_view(text).substr(text.rfind(' ') + 1);
  // More may follow the version: some servers end a line at a bare CR, and some ignore further words.
  return last_word.starts_with("http/") || text.find(" http/1") != std::string::npos ||
         (text.starts_with("get ") && text.find("://") != std::string::npos);
}

}  // namespace

std::optional<Inspector::Objection> Inspector::feed(std::string_view bytes, std::string& passed) {
  if (has_objected_) return std::nullopt;
  client_has_spoken_ = true;
  try {
    while (!bytes.empty()) {
      if (protocol_ == Protocol::unknown_yet) {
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
    has_objected_ = true;
    return Objection{{other.what(), port_, denial_reason::kHostMismatch},
                     "the connection was made to " + host_};
  } catch (const UnreadableRequest& error) {
    has_objected_ = true;
    return Objection{{host_, port_, denial_reason::kUnreadableRequest}, error.what()};
  }
}

void Inspector::note_server_bytes(std::string_view bytes) {
  if (std::exchange(has_heard_server_, true)) return;
  // A server that greets before it is asked anything is no web server, whatever its port.
  server_spoke_first_ = !client_has_spoken_;
  if (tls_) tls_->note_answer(bytes);
}

void Inspector::recognise(std::string_view& bytes, std::string& passed) {
  if (is_tls_record_type(start_.empty() ? bytes.front() : start_.front()))
    return recognise_tls(bytes, passed);
  if (start_.empty() && kBlanks.find(bytes.front()) != std::string_view::npos) {
    // Servers skip these before a request.
    passed += take_front(bytes, bytes.find_first_not_of(kBlanks));
    return;
  }
  recognise_http(bytes, passed);
}

void Inspector::recognise_tls(std::string_view& bytes, std::string& passed) {
  // Elsewhere the first byte may be another protocol's length, so the version has to agree.
  if (start_.empty() && !is_web_port(port_)) {
    start_ = take_front(bytes, 1);
    return;
  }
  const std::string held = std::exchange(start_, {});
  if (!held.empty() && bytes.front() != 3) {
    protocol_ = Protocol::other;
    passed += held;
    return;
  }
  protocol_ = Protocol::tls;
  std::string_view first = held;
  tls_.emplace(host_check()).feed(first, passed);
}

// An unfinished first line is passed on: no server acts on a part of a request, while another protocol may be
// waiting for an answer to it.
void Inspector::recognise_http(std::string_view& bytes, std::string& passed) {
  if (!is_past_method_) {
    const std::size_t blank = bytes.find_first_of(kBlanks);
    if (blank != 0 && !is_http_token(bytes.substr(0, blank))) {
      const bool asked_to_switch = http_.has_value();
      return pass_as_other(asked_to_switch && start_.empty() && starts_websocket_frame(bytes.front()));
    }
    is_past_method_ = blank != std::string_view::npos;
  }
  const std::size_t already_passed = start_.size();
  const std::string_view piece = take_line(bytes);
  start_ += piece;
  if (start_.size() > kMaxHeldBytes) {
    protocol_ = Protocol::http;
    throw UnreadableRequest("the first line is too long");
  }
  if (piece.back() != '\n') {
    passed += piece;
    return;
  }

  const std::string line = std::exchange(start_, {});
  is_past_method_ = false;
  // A rule that names its port is the way to allow HTTP/2 without TLS, whose hosts cannot be checked.
  if (!resembles_request_line(line) || (line == kHttp2Preface && !is_web_port(port_))) {
    pass_as_other(line.starts_with("SSH-2.0-"));  // Code hosts offer SSH on 443.
    passed += piece;
    return;
  }
  protocol_ = Protocol::http;
  std::string_view whole = line;
  http_.emplace(host_check(), already_passed).feed(whole, passed);
}

void Inspector::pass_as_other(bool fits_web_port) {
  if (is_web_port(port_) && !fits_web_port && !server_spoke_first_) {
    protocol_ = Protocol::http;
    throw UnreadableRequest("ports 80 and 443 carry only HTTP/1, WebSockets, TLS and SSH");
  }
  protocol_ = Protocol::other;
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
