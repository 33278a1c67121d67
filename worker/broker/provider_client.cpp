#include "worker/broker/provider_client.h"

#include <fmt/core.h>
#include <httplib.h>

#include "shared/http/client_transport.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "shared/time/clock.h"

namespace trimus::worker {

class ProviderClient::Connection {
 public:
  Connection(const ProviderConfig& provider, const std::optional<Proxy>& proxy)
      : provider_(provider), transport_(provider.base_url.endpoint, provider.base_url.tls, proxy) {
    httplib::ClientImpl& client = transport_.client();
    if (provider.ca_file) client.set_ca_cert_path(*provider.ca_file);
    client.set_decompress(false);
    client.set_connection_timeout(std::min(http::kConnectTimeout, provider.timeout));
    client.set_read_timeout(provider.timeout);
    client.set_write_timeout(provider.timeout);
  }

  std::optional<TransportError> post(ProviderCall call) {
    bool has_head = false;
    bool declined = false;
    Deadline last_heard = Clock::now();
    const auto heard = [&](bool read_on) {
      last_heard = Clock::now();
      declined = !read_on;
      return read_on;
    };
    httplib::Request request;
    request.method = "POST";
    request.path = provider_.base_url.prefix + call.target;
    request.headers.insert(call.headers.begin(), call.headers.end());
    request.body = std::move(call.body);
    request.response_handler = [&](const httplib::Response& response) {
      HeaderList headers;
      for (const auto& [name, value] : response.headers) headers.emplace_back(to_lower(name), value);
      has_head = true;
      return heard(call.on_head(response.status, headers));
    };
    request.content_receiver = [&](const char* data, std::size_t size, auto /*offset*/, auto /*total*/) {
      return heard(call.on_body({data, size}));
    };

    httplib::Response response;
    httplib::Error error = httplib::Error::Success;
    const bool is_whole = transport_.client().send(request, response, error);
    if (declined || (is_whole && has_head)) return std::nullopt;
    const bool may_have_arrived = has_head || error == httplib::Error::Read ||
                                  error == httplib::Error::Timeout ||
                                  error == httplib::Error::ConnectionClosed;
    if (Clock::now() - last_heard >= provider_.timeout) {
      return TransportError{
          TransportError::Kind::silent,
          fmt::format("{} sent nothing for {} (providers.{}.timeout)", provider_.base_url.str(),
                      format_duration(provider_.timeout), provider_.name),
          may_have_arrived};
    }
    TransportError described = describe(error, response.status, has_head);
    described.may_have_arrived = may_have_arrived;
    return described;
  }

  void interrupt() { transport_.interrupt(); }

 private:
  TransportError describe(httplib::Error error, int status, bool has_head) const {
    const std::string url = provider_.base_url.str();
    const auto untrusted = [&](std::string_view why) {
      return TransportError{TransportError::Kind::untrusted,
                            fmt::format("cannot trust {}: {}; check base_url and ca_file in [providers.{}]",
                                        url, why, provider_.name)};
    };
    if (transport_.is_interrupted()) return {.message = "the call to " + url + " was interrupted"};
    switch (error) {
      case httplib::Error::SSLServerVerification:
        return untrusted("its certificate has expired, or is from an unknown authority");
      case httplib::Error::SSLServerHostnameVerification:
        return untrusted("its certificate is for another name");
      case httplib::Error::SSLLoadingCerts:
        return untrusted("ca_file holds no certificate that can be read");
      case httplib::Error::ProxyConnection:
        return {.message = fmt::format("cannot reach {}: the worker's proxy answered {}", url, status)};
      default:
        if (has_head) return {.message = url + " broke off its reply"};
        return {.message = fmt::format("cannot reach {}{}: {}", url,
                                       transport_.proxy() ? " through the worker's proxy" : "",
                                       to_lower(to_string(error)))};
    }
  }

  const ProviderConfig& provider_;
  http::ClientTransport transport_;
};

ProviderClient::ProviderClient(const ProviderConfig& provider, std::optional<Proxy> proxy)
    : provider_(provider), proxy_(std::move(proxy)) {}

ProviderClient::~ProviderClient() = default;

std::optional<TransportError> ProviderClient::post(ProviderCall call) {
  Connection& connection = take();
  std::optional<TransportError> error = connection.post(std::move(call));
  const std::lock_guard lock(mutex_);
  idle_.push_back(&connection);
  return error;
}

void ProviderClient::interrupt() {
  const std::lock_guard lock(mutex_);
  interrupted_ = true;
  for (const auto& connection : connections_) connection->interrupt();
}

ProviderClient::Connection& ProviderClient::take() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty())
    idle_.push_back(connections_.emplace_back(std::make_unique<Connection>(provider_, proxy_)).get());
  Connection& connection = *idle_.back();
  idle_.pop_back();
  if (interrupted_) connection.interrupt();
  return connection;
}

}  // namespace trimus::worker
