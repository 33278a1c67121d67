#include "coordinator/instance/browser_listeners.h"

#include "coordinator/api/routes.h"
#include "coordinator/instance/public_certificate.h"
#include "shared/http/url.h"
#include "shared/log/log.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

std::uint16_t remembered_port(const fs::path& file) {
  try {
    return parse_port(trim(read_file(file)));
  } catch (const std::exception&) {
    return 0;
  }
}

// Bookmarks and sessions belong to a port, so the last one is worth having again.
void listen_where_it_did(std::optional<http::Server>& server, http::ServerOptions options,
                         const fs::path& file) {
  options.listen.port = remembered_port(file);
  try {
    server.emplace(options);
    if (options.listen.port != 0) return;
  } catch (const std::system_error&) {
    options.listen.port = 0;
    server.emplace(options);
  }
  replace_file(file, std::to_string(server->port()) + "\n");
}

}  // namespace

struct BrowserListeners::Entrance {
  Listener listener = Listener::loopback;
  std::set<std::string> hosts;
  std::optional<http::Url> a2a_url;
  Site site;
  std::optional<Services> services;
  std::optional<http::Server> server;  // Last, so that it stops first.
};

BrowserListeners::BrowserListeners(const Settings& settings, const std::vector<std::string>& private_names)
    : private_site_{.hosts = {private_names.begin(), private_names.end()},
                    .session_lifetime = settings.console.session_lifetime} {
  if (settings.public_listener) open_public(*settings.public_listener, settings.unauthenticated_limits);
  if (settings.console.listens) open_loopback(settings);
}

BrowserListeners::~BrowserListeners() = default;

void BrowserListeners::open_loopback(const Settings& settings) {
  auto entrance = std::make_unique<Entrance>();
  const http::ServerOptions options{
      .listen = settings.console.listen.value_or(Endpoint{"127.0.0.1", 0}),
      .transport = http::Transport::plain_on_loopback,
      // No certificate shows a browser that it has come to the wrong place, so nothing is exempt.
      .screen = [site = &entrance->site](const http::Request& request) { check_host(*site, request); },
      .default_headers = inert_headers(),
      .unauthenticated = settings.unauthenticated_limits};
  if (settings.console.listen) {
    entrance->server.emplace(options);
  } else {
    try {
      listen_where_it_did(entrance->server, options, settings.directory / "console.port");
    } catch (const std::system_error& error) {
      // Nobody asked for this listener, so it must not keep the coordinator from starting.
      log::warn("the console's listener on loopback: {}", error.what());
    }
  }
  if (!entrance->server) return;
  private_site_.loopback_origin =
      http::Url{.endpoint = {options.listen.host, entrance->server->port()}, .uses_tls = false}.origin();
  entrances_.push_back(std::move(entrance));
}

void BrowserListeners::open_public(const PublicSettings& settings,
                                   const http::UnauthenticatedLimits& unauthenticated) {
  PublicCertificate certificate(settings);
  auto entrance = std::make_unique<Entrance>();
  const http::Server& server = entrance->server.emplace(
      http::ServerOptions{.listen = settings.listen,
                          .identity = certificate.identity(),
                          .renew_identity = [certificate]() mutable { return certificate.reload(); },
                          .default_headers = inert_headers(),
                          .unauthenticated = unauthenticated});
  http::Url url = settings.url;
  if (url.endpoint.port == 0) url.endpoint.port = server.port();
  entrance->listener = Listener::public_certificate;
  entrance->hosts = {url.endpoint.host};
  entrance->a2a_url = url;
  private_site_.public_origin = http::Url{.endpoint = url.endpoint}.origin();
  log::info("serving browsers and A2A clients at {}", url.str());
  entrances_.push_back(std::move(entrance));
}

void BrowserListeners::start(const Services& services) {
  for (const auto& entrance : entrances_) {
    entrance->site = private_site_;
    entrance->site.listener = entrance->listener;
    entrance->site.hosts = entrance->hosts;
    Services& own = entrance->services.emplace(services);
    own.site = &entrance->site;
    own.a2a_url = entrance->a2a_url.value_or(services.a2a_url);
    add_routes(*entrance->server, own);
    entrance->server->start();
  }
}

void BrowserListeners::stop() {
  for (const auto& entrance : entrances_) entrance->server->stop();
}

}  // namespace trimus::coordinator
