#include "worker/egress/http_check.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "shared/text/strings.h"

namespace trimus::worker {
namespace {

constexpr std::string_view kLineEnd = "\r\n";
constexpr std::size_t kNowhere = std::string_view::npos;

std::uint64_t parse_length(std::string_view text, int base) {
  std::uint64_t length = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), length, base);
  if (error != std::errc() || end != text.data() + text.size() || length >> 62U != 0)
    throw UnreadableRequest("a body's length is not a plain number");
  return length;
}

bool is_control(unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7f; }

}  // namespace

bool is_http_token(std::string_view text) {
  constexpr std::string_view kAllowed =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789!#$%&'*+-.^_`|~";
  return !text.empty() && text.find_first_not_of(kAllowed) == kNowhere;
}

std::string_view without_port(std::string_view authority) {
  const std::size_t colon = authority.find_last_not_of("0123456789");
  return colon != kNowhere && authority[colon] == ':' ? authority.substr(0, colon) : authority;
}

void HttpCheck::feed(std::string_view& bytes, std::string& passed) {
  while (!bytes.empty() && !is_done()) {
    if (part_ == Part::body || part_ == Part::chunk) {
      const std::string_view content = take_front(bytes, std::min<std::uint64_t>(body_left_, bytes.size()));
      passed += content;
      body_left_ -= content.size();
      if (body_left_ == 0) part_ = part_ == Part::body ? Part::request_line : Part::chunk_end;
      continue;
    }
    line_ += take_line(bytes);
    if (head_.text.size() + line_.size() > kMaxHeldBytes)
      throw UnreadableRequest("the request head is too large");
    if (line_.back() == '\n') read_line(std::exchange(line_, {}), passed);
  }
}

// A head may end its lines with a bare line feed. They are passed on with CR LF, so that the server finds the
// same lines.
void HttpCheck::read_line(std::string_view line, std::string& passed) {
  const bool has_return = line.ends_with(kLineEnd);
  line.remove_suffix(has_return ? 2 : 1);
  if (std::ranges::any_of(line, is_control)) throw UnreadableRequest("a line holds a control character");

  if (part_ == Part::request_line) {
    if (!line.empty()) read_request_line(line);
  } else if (part_ == Part::header) {
    line.empty() ? end_head(passed) : read_header(line);
  } else {
    if (!has_return) throw UnreadableRequest("a line of a chunked body does not end with CR LF");
    read_chunk_line(line);
    passed.append(line).append(kLineEnd);
  }
}

void HttpCheck::read_request_line(std::string_view line) {
  const std::vector<std::string> words = split(line, ' ');
  if (words.size() != 3 || !is_http_token(words[0]) || line.find('\t') != kNowhere ||
      (words[2] != "HTTP/1.1" && words[2] != "HTTP/1.0"))
    throw UnreadableRequest("the request line is not METHOD TARGET HTTP/1.x");

  const bool is_tunnel = to_upper(words[0]) == "CONNECT";
  std::string_view target = words[1];
  if (is_tunnel) {
    check_(without_port(target));
  } else if (!target.starts_with('/') && target != "*") {
    // A server believes a whole URL before the Host header.
    const std::string scheme = to_lower(take_front(target, target.find("://")));
    if (target.empty() || !is_http_token(scheme))
      throw UnreadableRequest("the target is neither a path nor a URL");
    target.remove_prefix(3);
    check_(without_port(target.substr(0, target.find_first_of("/?"))));
  }
  head_ = {.text = std::string(line).append(kLineEnd),
           .is_version_1_1 = words[2] == "HTTP/1.1",
           .switches_protocol = is_tunnel};
  part_ = Part::header;
}

void HttpCheck::read_header(std::string_view line) {
  const std::size_t colon = line.find(':');
  const std::string name = to_lower(line.substr(0, colon));
  if (colon == kNowhere || !is_http_token(name))
    throw UnreadableRequest("a header is folded or has no valid name");
  const std::string_view value = trim(line.substr(colon + 1));

  if (name == "host") {
    check_(without_port(value));
  } else if (name == "content-length" || name == "transfer-encoding") {
    if (std::exchange(head_.has_length, true)) throw UnreadableRequest("the body's length is given twice");
    head_.is_chunked = name == "transfer-encoding";
    if (head_.is_chunked && (to_lower(value) != "chunked" || !head_.is_version_1_1))
      throw UnreadableRequest("the only Transfer-Encoding is chunked, in HTTP/1.1");
    if (!head_.is_chunked) body_left_ = parse_length(value, 10);
  } else if (name == "upgrade") {
    // HTTP/2 compresses its hosts out of sight. Without the offer, both ends carry on in HTTP/1.1.
    if (to_lower(value).find("h2") != kNowhere) return;
    head_.switches_protocol = true;
  }
  head_.text.append(line).append(kLineEnd);
}

void HttpCheck::end_head(std::string& passed) {
  const std::string text = std::exchange(head_.text, {});
  passed.append(text, std::exchange(skip_, 0)).append(kLineEnd);
  has_passed_a_request_ = true;
  if (head_.is_chunked) {
    part_ = Part::chunk_size;
  } else {
    part_ = body_left_ > 0 ? Part::body : Part::request_line;
  }
}

void HttpCheck::read_chunk_line(std::string_view line) {
  if (part_ == Part::chunk_size) {
    body_left_ = parse_length(line.substr(0, line.find(';')), 16);
    part_ = body_left_ > 0 ? Part::chunk : Part::trailer;
  } else if (part_ == Part::chunk_end) {
    if (!line.empty()) throw UnreadableRequest("a chunk is longer than its size");
    part_ = Part::chunk_size;
  } else if (line.empty()) {
    part_ = Part::request_line;
  } else {
    const std::string name = to_lower(line.substr(0, line.find(':')));
    if (!is_http_token(name) || name == "host")
      throw UnreadableRequest("a trailer is malformed or names a host");
  }
}

}  // namespace trimus::worker
