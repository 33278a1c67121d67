#include "worker/broker/provider_client.h"

#include <fmt/core.h>

#include "shared/crypto/openssl.h"
#include "shared/text/units.h"

namespace trimus::worker {

std::optional<Proxy> proxy_for(const BaseUrl& url, const Environment& environment) {
  return url.tls ? http::proxy_for(url.endpoint, environment) : std::nullopt;
}

ProviderClient::ProviderClient(const ProviderConfig& provider, std::optional<Proxy> proxy)
    : provider_(provider),
      options_{.proxy = std::move(proxy), .stop_fd = interruption_.fd(), .keeps_alive = true} {
  options_.handshake_timeout = options_.connect_timeout;
}

std::optional<TransportError> ProviderClient::post(ProviderCall call) {
  std::unique_ptr<http::Connection> connection = take();
  if (!connection) return distrust("ca_file holds no certificate that can be read");
  const BaseUrl& base = provider_.base_url;
  bool has_head = false;
  const auto on_head = [&](const http::ReplyHead& head) {
    has_head = true;
    return call.on_head(head.status, head.headers);
  };
  try {
    connection->stream({.method = "POST",
                        .url = {base.endpoint, base.tls, base.prefix + call.target},
                        .headers = std::move(call.headers),
                        .body = std::move(call.body),
                        .timeout = std::nullopt,
                        .idle_timeout = provider_.timeout,
                        .max_reply_bytes = http::kAnySize},
                       {on_head, call.on_body});
  } catch (const http::Unreachable& error) {
    TransportError described = describe(error, has_head);
    described.may_have_arrived = has_head || error.details().sent == http::Unreachable::Sent::whole;
    return described;
  }
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(connection));
  return std::nullopt;
}

std::unique_ptr<http::Connection> ProviderClient::take() {
  const std::lock_guard lock(mutex_);
  if (provider_.base_url.tls && !options_.tls) {
    auto context = openssl::client_context();
    if (!provider_.ca_file) {
      ::SSL_CTX_set_default_verify_paths(context.get());
    } else if (::SSL_CTX_load_verify_file(context.get(), provider_.ca_file->c_str()) != 1) {
      return nullptr;
    }
    options_.tls = std::move(context);
  }
  if (idle_.empty()) return std::make_unique<http::Connection>(options_);
  std::unique_ptr<http::Connection> connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

TransportError ProviderClient::describe(const http::Unreachable& error, bool has_head) const {
  using Kind = http::Unreachable::Kind;
  const std::string url = provider_.base_url.str();
  if (error.kind() == Kind::untrusted) {
    return distrust(openssl::is_name_mismatch(error.details().verify_result)
                        ? "its certificate is for another name"
                        : "its certificate has expired, or is from an unknown authority");
  }
  if (error.kind() == Kind::timed_out) {
    return {TransportError::Kind::silent, fmt::format("{} sent nothing for {} (providers.{}.timeout)", url,
                                                      format_duration(provider_.timeout), provider_.name)};
  }
  if (has_head && error.kind() == Kind::broken) return {.message = url + " broke off its reply"};
  return {.message = error.describe(options_.proxy ? url + " through the worker's proxy" : url)};
}

TransportError ProviderClient::distrust(std::string_view why) const {
  return {TransportError::Kind::untrusted,
          fmt::format("cannot trust {}: {}; check base_url and ca_file in [providers.{}]",
                      provider_.base_url.str(), why, provider_.name)};
}

}  // namespace trimus::worker
