#include "coordinator/a2a/client/peer_http.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "coordinator/a2a/wire/agent_card.h"
#include "coordinator/a2a/wire/errors.h"
#include "shared/model/outcome.h"
#include "shared/protocol/messages.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

using Retry = PeerError::Retry;

PeerError error_of(const http::Unreachable& error) {
  using Kind = http::Unreachable::Kind;
  switch (error.kind()) {
    case Kind::not_allowed:
      return {reason::kPeerNotAllowed, Retry::never, error.what()};
    case Kind::untrusted:
      return {reason::kPeerCertificate, Retry::never, error.what()};
    case Kind::rejected:
      return {reason::kPeerAuth, Retry::never, error.what()};
    case Kind::too_large:
      return bad_reply(error.what());
    default:
      return {reason::kPeerUnreachable, error.may_have_started() ? Retry::unsafe : Retry::safe, error.what()};
  }
}

std::string words_of(const Json& error) {
  if (error.is_string()) return error.get<std::string>();
  const auto message = error.find("message");
  return message != error.end() && message->is_string() ? message->get<std::string>() : "";
}

// Servers repeat a bad token in their complaint, which members may read.
std::string without(std::string text, const std::string& token) {
  constexpr std::string_view kMask = "[redacted]";
  for (std::size_t at = 0; !token.empty() && (at = text.find(token, at)) != text.npos; at += kMask.size())
    text.replace(at, token.size(), kMask);
  return text;
}

[[noreturn]] void throw_status(int status, const std::string& body) {
  Json error;
  try {
    const Json reply = parse_json(body);
    if (reply.contains("error")) error = reply.at("error");
  } catch (const InvalidInput&) {
    // Ignored: a proxy's page says no more than its status.
  }
  const bool is_about_the_call = status == 400 || status == 404 || status == 409 || status == 500;
  if (auto named = is_about_the_call ? a2a::read_error(error) : std::nullopt) throw a2a::Error(*named);
  // After a long stop, the renewal may be only a moment behind.
  if (status == 401 && to_lower(body).find(protocol::code::kCertificateExpired) != body.npos)
    throw PeerError(reason::kPeerAuth, Retry::safe, "our certificate has expired, and is not yet renewed");
  throw error_of_status(status, words_of(error));
}

http::OutboundRequest outbound_request(PeerRequest request) {
  http::HeaderFields headers{{"Accept", request.accept}, {a2a::kVersionHeader, a2a::kVersion}};
  if (request.method != "GET") headers.emplace_back("Content-Type", request.content_type);
  return {.method = std::move(request.method),
          .url = std::move(request.url),
          .headers = std::move(headers),
          .body = std::move(request.body),
          .timeout = request.timeout,
          .idle_timeout = request.idle_timeout,
          .max_reply_bytes = std::max<std::uint64_t>(request.max_reply_bytes, http::kMaxRefusalBytes)};
}

}  // namespace

void call_peer(const PeerAccessSource& source, PeerRequest request, const http::ReplyReceiver& receiver,
               const std::stop_token& stop) {
  PeerAccess access = source();
  http::OutboundRequest outbound = outbound_request(std::move(request));
  if (outbound.url.origin() != access.url.origin()) {
    access.outbound.identity.reset();
    access.outbound.trusted_pem.clear();  // The peer's authority vouches for the peer alone.
  } else if (!access.bearer_token.empty()) {
    outbound.headers.emplace_back("Authorization", "Bearer " + access.bearer_token);
  }

  std::optional<http::OutboundReply> refusal;
  try {
    http::OutboundClient client(std::move(access.outbound));
    const std::stop_callback interrupt(stop, [&] { client.interrupt(); });
    client.stream(outbound, http::keep_refusal(refusal, receiver));
  } catch (const http::Unreachable& error) {
    if (!refusal) throw error_of(error);
  } catch (const InvalidInput& error) {
    throw PeerError(reason::kPeerAuth, Retry::never,
                    std::string("our credential for it cannot be used: ") + error.what());
  }
  if (refusal) throw_status(refusal->head.status, without(std::move(refusal->body), access.bearer_token));
}

Json call_peer_for_json(const PeerAccessSource& source, PeerRequest request, const std::stop_token& stop) {
  http::OutboundReply reply;
  call_peer(source, std::move(request), http::keep_whole(reply), stop);
  return read_from_peer([&] { return parse_json(reply.body); });
}

void throw_peer_refusal(const Json& error) {
  if (auto named = a2a::read_error(error)) throw a2a::Error(*named);
  const auto code = error.find("code");
  if (code != error.end() && code->is_number_integer() && *code >= 400 && *code < 600)
    throw error_of_status(code->get<int>(), words_of(error));
  throw a2a::Error(a2a::Fault::internal, words_of(error));
}

}  // namespace trimus::coordinator
