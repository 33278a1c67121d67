#include "worker/egress/forwarding.h"

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>

#include "shared/http/proxying.h"
#include "shared/text/strings.h"
#include "worker/egress/proxy_tunnel.h"

namespace trimus::worker {
namespace {

// The header lines of `head`, less those with one of these names and those that concern only one hop.
std::string headers_without(std::string_view head, std::initializer_list<std::string_view> names) {
  std::string kept;
  take_line(head);
  for (std::string_view line = take_line(head); !trim(line).empty() && !head.empty();
       line = take_line(head)) {
    const std::string name = to_lower(line.substr(0, line.find(':')));
    const bool is_for_one_hop = name == "connection" || name == "keep-alive" || name.starts_with("proxy-");
    if (!is_for_one_hop && std::ranges::count(names, name) == 0) kept += line;
  }
  return kept;
}

// The path and query of a target, which may be a whole URL.
std::string path_of(std::string_view target) {
  if (target.starts_with('/')) return std::string(target);
  const std::size_t scheme_end = target.find("://");
  if (scheme_end == std::string_view::npos) throw CannotForward("the worker's proxy needs a path to forward");
  take_front(target, target.find_first_of("/?", scheme_end + 3));
  return (target.starts_with('/') ? "" : "/") + std::string(target);
}

}  // namespace

Forwarding::Forwarding(const Hostname& name, const http::Proxy& proxy)
    : host_(name.str()),
      authorization_(http::authorization_line(proxy)),
      framing_([](std::string_view) {}, 0) {
  framing_.end_after_one_request();
}

std::string Forwarding::to_proxy(std::string_view from_run) {
  std::string passed;
  try {
    framing_.feed(from_run, passed);
  } catch (const UnreadableRequest&) {
    throw CannotForward("the worker's proxy carries only HTTP to port 80");
  }
  const std::optional<std::string> head = has_sent_head_ ? std::nullopt : take_head(passed);
  if (!head) return passed;
  has_sent_head_ = true;
  return rewrite_request(*head) + passed;
}

std::string Forwarding::rewrite_request(std::string_view head) const {
  const std::vector<std::string> words = split(head.substr(0, head.find('\r')), ' ');
  // The first would lead to any port, and the others ask for the request to be sent back, with its login.
  if (const std::string method = to_upper(words.at(0));
      method == "CONNECT" || method == "TRACE" || method == "TRACK")
    throw CannotForward(method + " is not forwarded to the worker's proxy");
  return fmt::format("{0} http://{1}{2} {3}\r\nHost: {1}\r\n{4}{5}Connection: close\r\n\r\n", words.at(0),
                     host_, path_of(words.at(1)), words.at(2), authorization_,
                     headers_without(head, {"host", "upgrade", "max-forwards"}));
}

std::string Forwarding::to_run(std::string_view from_proxy) {
  if (reply_ != Reply::head) return std::string(passes_the_rest() ? from_proxy : "");
  reply_head_ += from_proxy;
  std::string passed;
  while (reply_ == Reply::head) {
    const std::optional<std::string> head = take_head(reply_head_);
    if (!head && reply_head_.size() > kMaxHeldBytes)
      throw CannotForward("the worker's proxy sent too large a head");
    if (!head) return passed;
    passed += rewrite_reply(*head);
  }
  const std::string rest = std::exchange(reply_head_, {});
  return passes_the_rest() ? passed + rest : passed;
}

std::string Forwarding::rewrite_reply(const std::string& head) {
  const std::optional<int> status = http_status_of(head);
  if (!status) throw CannotForward("the worker's proxy sent a reply that is not HTTP");
  if (*status == 407) throw CannotForward("the worker's proxy " + http::describe_proxy_refusal("407"));
  if (*status < 200) return head;
  // An error may be the proxy's own page, which can quote the request with its login.
  const bool withholds = *status >= 400 && !authorization_.empty();
  reply_ = withholds ? Reply::withheld_body : Reply::body;
  const std::string headers =
      withholds ? headers_without(head, {"content-length", "content-encoding", "transfer-encoding"}) +
                      "Content-Length: 0\r\n"
                : headers_without(head, {});
  return head.substr(0, head.find('\n') + 1) + headers + "Connection: close\r\n\r\n";
}

}  // namespace trimus::worker
