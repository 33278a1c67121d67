#include "shared/http/client.h"

#include <fmt/core.h>
#include <httplib.h>

#include <nlohmann/json.hpp>

#include "shared/crypto/openssl.h"
#include "shared/http/client_transport.h"
#include "shared/json/field.h"
#include "shared/text/strings.h"

namespace trimus::http {
namespace {

using namespace std::chrono_literals;

constexpr auto kConnectTimeoutWithFallbacks = 3s;
constexpr std::size_t kMaxRefusalBytes = 65536;

// Only those that a coordinator sends, since a worker takes any of them for its dismissal.
bool is_about_our_certificate(int alert) {
  return alert == SSL_AD_BAD_CERTIFICATE || alert == SSL_AD_UNKNOWN_CA ||
         alert == SSL_AD_CERTIFICATE_EXPIRED || alert == SSL_AD_UNSUPPORTED_CERTIFICATE ||
         alert == SSL_AD_DECRYPT_ERROR;
}

[[noreturn]] void throw_refusal(const httplib::Response& response) {
  try {
    const Json body = parse_json(response.body);
    const Field error = Field(body).at("error");
    throw Error(response.status, error.at("code").text(), error.at("message").text());
  } catch (const InvalidInput&) {
    throw Error(response.status, "unexpected_reply",
                fmt::format("the server answered {} with {}", response.status, quote(response.body)));
  }
}

std::string explain_distrust(long error) {
  if (error != X509_V_ERR_CERT_HAS_EXPIRED && error != X509_V_ERR_CERT_NOT_YET_VALID)
    return std::string(::X509_verify_cert_error_string(error)) + "; check the CA file";
  const bool ahead = error == X509_V_ERR_CERT_HAS_EXPIRED;
  return fmt::format(
      "its certificate {} by this host's clock, which must be {} the coordinator's; set the clock, as with "
      "`timedatectl set-ntp true`",
      ahead ? "has expired" : "is not yet valid", ahead ? "ahead of" : "behind");
}

[[noreturn]] void throw_unreachable(const Url& url, const ClientTransport& transport,
                                    const httplib::Result& result) {
  std::string cause = to_lower(to_string(result.error()));
  if (result && transport.is_at_proxy()) {
    cause = fmt::format("it answered {}", result->status);
    if (result->status == 407) cause += "; check the user and password in HTTPS_PROXY";
  }
  const std::optional<Proxy>& proxy = transport.proxy();
  const std::string way = proxy ? " through the proxy " + proxy->endpoint.str() : "";
  const std::string message = fmt::format("cannot reach {}{}: {}", url.str(), way, cause);
  using enum httplib::Error;
  const httplib::Error error = result.error();
  if (error == Connection || error == ConnectionTimeout || error == SSLConnection)
    throw NotConnected(message);
  throw Unreachable(message);
}

}  // namespace

struct Client::Connection {
  Connection(Url server, const ClientOptions& options)
      : url(std::move(server)), transport(url.endpoint, true, options.proxy) {
    SSL_CTX* context = transport.tls_context();
    openssl::restrict_trust(context, options.trusted_pem);
    // Naming the authorities to the library too is what stops it from adding the system's.
    client.load_ca_cert_store(options.trusted_pem.data(), options.trusted_pem.size());
    if (options.identity) {
      openssl::use_identity(context, options.identity->certificate_pem, options.identity->key_pem);
    }
    SSL_CTX_set_app_data(context, this);
    ::SSL_CTX_set_info_callback(context, note_alert);

    if (!options.fallbacks.empty()) client.set_connection_timeout(kConnectTimeoutWithFallbacks);
    client.set_read_timeout(options.read_timeout);
    client.set_write_timeout(options.read_timeout);
    if (!options.bearer_token.empty()) client.set_bearer_token_auth(options.bearer_token);
  }

  static void note_alert(const SSL* session, int event, int value) {
    if ((event & SSL_CB_READ_ALERT) != SSL_CB_READ_ALERT) return;
    static_cast<Connection*>(SSL_CTX_get_app_data(::SSL_get_SSL_CTX(session)))->alert = value & 0xFF;
  }

  [[noreturn]] void throw_failure(const httplib::Result& result) const {
    if (transport.is_interrupted()) throw Unreachable("the call to " + url.str() + " was interrupted");
    if (is_about_our_certificate(alert)) {
      throw Error(
          401, "unauthenticated",
          fmt::format("{} refused our certificate: {}", url.str(), ::SSL_alert_desc_string_long(alert)));
    }
    switch (result.error()) {
      case httplib::Error::SSLServerVerification:
        throw Untrusted(fmt::format("cannot trust {}: {}", url.str(),
                                    explain_distrust(static_cast<long>(result.ssl_backend_error()))));
      case httplib::Error::SSLServerHostnameVerification:
        throw Untrusted(
            fmt::format("cannot trust {}: its certificate does not name {}; start the coordinator "
                        "with `--advertise {}`",
                        url.str(), url.endpoint.host, url.endpoint.host));
      default:
        throw_unreachable(url, transport, result);
    }
  }

  Json send(const httplib::Request& request);
  void download(const std::string& target, const std::function<void(std::string_view)>& receive);

  Url url;
  int alert = 0;  // The last that the server sent during this call.
  ClientTransport transport;
  httplib::SSLClient& client = transport.tls_client();
};

Json Client::Connection::send(const httplib::Request& request) {
  if (transport.is_interrupted()) throw_failure({});
  alert = 0;
  const httplib::Result result = client.send(request);
  if (!result || transport.is_at_proxy()) throw_failure(result);
  if (result->status / 100 != 2) throw_refusal(*result);
  try {
    return parse_json(result->body);
  } catch (const InvalidInput& error) {
    throw Error(502, "unexpected_reply", "the reply of " + url.str() + " is " + error.what());
  }
}

void Client::Connection::download(const std::string& target,
                                  const std::function<void(std::string_view)>& receive) {
  if (transport.is_interrupted()) throw_failure({});
  httplib::Response head;
  std::exception_ptr failure;
  alert = 0;
  const httplib::Result result = client.Get(
      target,
      [&](const httplib::Response& response) {
        head.status = response.status;
        return true;
      },
      [&](const char* data, std::size_t size) {
        try {
          if (head.status / 100 == 2) {
            receive({data, size});
          } else if (head.body.size() < kMaxRefusalBytes) {
            head.body.append(data, size);
          }
        } catch (...) {
          failure = std::current_exception();
        }
        return !failure;
      });
  if (failure) std::rethrow_exception(failure);
  if (!result || transport.is_at_proxy()) throw_failure(result);
  if (head.status / 100 != 2) throw_refusal(head);
}

Client::Client(const ClientOptions& options) {
  connections_.push_back(std::make_unique<Connection>(options.url, options));
  for (const Url& url : options.fallbacks) connections_.push_back(std::make_unique<Connection>(url, options));
}

Client::~Client() = default;

Json Client::get(std::string_view path, const Query& query) {
  return send("GET", with_query(path, query), {});
}
Json Client::post(std::string_view path, const Json& body) { return send("POST", path, to_text(body)); }
Json Client::remove(std::string_view path, const Query& query) {
  return send("DELETE", with_query(path, query), {});
}

Json Client::send(std::string_view method, std::string_view target, std::string body,
                  const char* content_type) {
  httplib::Request request;
  request.method = method;
  request.path = target;
  request.body = std::move(body);
  if (!request.body.empty()) request.set_header("Content-Type", content_type);
  Json reply;
  fail_over([&](Connection& server) { reply = server.send(request); }, [&] { return method == "GET"; });
  return reply;
}

void Client::download(std::string_view target, const std::function<void(std::string_view)>& receive) {
  bool has_begun = false;
  const auto pass_on = [&](std::string_view piece) {
    has_begun = true;
    receive(piece);
  };
  fail_over([&](Connection& server) { server.download(std::string(target), pass_on); },
            [&] { return !has_begun; });
}

void Client::fail_over(const std::function<void(Connection&)>& call,
                       const std::function<bool()>& may_repeat) {
  for (std::size_t untried = connections_.size();;) {
    const auto move_on = [&] {
      current_ = (current_ + 1) % connections_.size();
      return --untried > 0;
    };
    try {
      return call(*connections_[current_]);
    } catch (const NotConnected&) {
      if (!move_on()) throw;
    } catch (const Unreachable&) {
      if (!move_on() || !may_repeat()) throw;
    } catch (const Error& refusal) {
      if (!refusal.is_outage() || !move_on()) throw;
    }
  }
}

const Url& Client::url() const { return connections_[current_]->url; }

void Client::set_read_timeout(std::chrono::milliseconds timeout) {
  for (const auto& connection : connections_) connection->client.set_read_timeout(timeout);
}

void Client::interrupt() {
  for (const auto& connection : connections_) connection->transport.interrupt();
}

std::vector<std::string> fetch_presented_certificates(const Url& url, const std::optional<Proxy>& proxy) {
  std::vector<std::string> presented;
  ClientTransport transport(url.endpoint, true, proxy);
  httplib::SSLClient& client = transport.tls_client();
  client.set_read_timeout(kConnectTimeout);
  client.set_session_verifier([&](auto session) {
    const auto* chain = ::SSL_get_peer_cert_chain(static_cast<SSL*>(session));
    for (int i = 0; i < sk_X509_num(chain); ++i)
      presented.push_back(openssl::to_pem(sk_X509_value(chain, i)));
    return httplib::SSLVerifierResponse::CertificateRejected;  // So that the request is never sent.
  });
  const httplib::Result result = client.Get("/");
  if (presented.empty()) throw_unreachable(url, transport, result);
  return presented;
}

}  // namespace trimus::http
