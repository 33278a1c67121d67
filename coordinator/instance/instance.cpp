#include "coordinator/instance/instance.h"

#include <nlohmann/json.hpp>

#include "certs/server_issuer.h"
#include "coordinator/api/routes.h"
#include "coordinator/instance/browser_listeners.h"
#include "coordinator/model/refusals.h"
#include "coordinator/offhost/lambda.h"
#include "coordinator/store/trust.h"
#include "shared/log/log.h"
#include "shared/net/hostname.h"

namespace trimus::coordinator {
namespace {

bool is_wildcard(const std::string& host) { return host == "0.0.0.0" || host == "::"; }

std::string own_name() {
  const auto name = try_parse(Hostname::parse, host_name());
  return name ? name->str() : "localhost";
}

// Where other hosts are told to dial.
Endpoint public_endpoint(const Settings& settings) {
  if (!settings.advertise.empty()) return settings.advertise.front();
  return {is_wildcard(settings.listen.host) ? own_name() : settings.listen.host, 0};
}

// Names that earlier invitations carried stay, since hosts still dial them.
std::vector<std::string> server_names(Store& store, const Settings& settings) {
  std::set<std::string> names{public_endpoint(settings).host};
  for (const Endpoint& name : settings.advertise) names.insert(name.host);
  names = store.write([&](Transaction& db) { return remember_server_names(db, names); });
  names.insert({"localhost", "127.0.0.1", "::1"});
  names.insert(is_wildcard(settings.listen.host) ? own_name() : settings.listen.host);
  return {names.begin(), names.end()};
}

// Where a client on this host dials.
std::string local_host(const std::string& listen_host) {
  if (!is_wildcard(listen_host)) return listen_host;
  return listen_host == "::" ? "::1" : "127.0.0.1";
}

// A chore that fails is tried again at the next tick.
bool attempt(const std::function<void()>& chore) {
  try {
    chore();
    return true;
  } catch (const StoreError&) {
    // Ignored: the store has logged it.
  } catch (const std::exception& error) {
    log::error("housekeeping failed: {}", error.what());
  }
  return false;
}

http::OutboundOptions outbound_options(const Settings& settings) {
  return {.consent = settings.outbound,
          .extra_trusted_pem = settings.outbound_ca_pem,
          .proxy_variables = settings.proxy_variables};
}

}  // namespace

Instance::Instance(const Settings& settings)
    : listen_host_(settings.listen.host),
      directory_(settings.directory),
      store_(directory_.locate_store(settings.database_url)),
      key_(directory_.open_key(store_, settings.encryption_key)),
      authority_(directory_.open_authority(store_, key_)),
      scheduler_(settings.terms),
      lifecycle_(store_, scheduler_, key_, settings.limits, Clock::now(), settings.guardrails),
      membership_(store_, settings.terms, Clock::now()),
      dispatchers_(store_, scheduler_, lifecycle_, settings.limits, settings.directory,
                   lambda_executor(outbound_options(settings))),
      housekeeping_(store_, scheduler_, lifecycle_, settings.retention, Clock::now()),
      services_{store_,
                scheduler_,
                lifecycle_,
                lifecycle_.event_bus(),
                dispatchers_,
                peering_,
                authority_,
                key_,
                settings.limits,
                {public_endpoint(settings)},
                settings.certificates,
                store_.read(load_trust_bundle)},
      peering_(services_, {store_, key_, outbound_options(settings)}) {
  const std::vector<std::string> names = server_names(store_, settings);
  certs::ServerIssuer issuer(authority_, names, settings.certificates);
  server_.emplace(
      http::ServerOptions{.listen = settings.listen,
                          .identity = issuer.issue_if_due(wall_now()).value(),
                          .client_authorities_pem = services_.trust_bundle,
                          .renew_identity = [issuer]() mutable { return issuer.issue_if_due(wall_now()); },
                          .default_headers = inert_headers(),
                          .unauthenticated = settings.unauthenticated_limits});
  browser_listeners_ = std::make_unique<BrowserListeners>(settings, names);
  std::uint16_t& advertised_port = services_.advertised_url.endpoint.port;
  if (advertised_port == 0) advertised_port = server_->port();
  services_.site = &browser_listeners_->private_site();
  services_.a2a_url = services_.advertised_url;
  directory_.publish(store_, services_.trust_bundle, {{local_host(listen_host_), server_->port()}});

  if (const Json guardrails = settings.guardrails.to_json(); !guardrails.empty())
    log::info("every worker is held to {}", to_text(guardrails));
  peering_.start();
  follow_duty();
  lifecycle_.call_the_roll();
  add_routes(*server_, services_);
  server_->start();
  browser_listeners_->start(services_);
  housekeeper_ = std::thread([this] { keep_house(); });
}

Instance::~Instance() {
  stopping_.set();
  dispatchers_.detach();
  peering_.detach();
  scheduler_.close();
  lifecycle_.event_bus().endings().close();
  lifecycle_.event_bus().logs().close();
  browser_listeners_->stop();
  server_->stop();
  housekeeper_.join();
}

void Instance::keep_house() {
  const int changed = lifecycle_.event_bus().dispatch_changed().fd();
  for (bool has_failed = false; !stopping_.is_set();) {
    const Deadline next = Clock::now() + housekeeping_.interval();
    // Event that could not be acted on is still there, and must not make this spin.
    wait_readable({stopping_.fd(), has_failed ? stopping_.fd() : changed}, next);
    if (stopping_.is_set()) break;
    has_failed = !attempt([&] { follow_duty(); });
    attempt([&] { housekeeping_.tick(Clock::now(), wall_now()); });
  }
  attempt([&] { housekeeping_.save_presence(Clock::now()); });
}

void Instance::follow_duty() {
  const EventFd& changed = lifecycle_.event_bus().dispatch_changed();
  const std::optional<CoordinatorId> former = membership_.duty();
  membership_.renew(services_.advertised_url.str(), Clock::now());
  if (membership_.duty() == former && !changed.is_set()) return;
  changed.clear();
  try {
    peering_.set_duty(membership_.duty());
    dispatchers_.set_duty(membership_.duty());
    dispatchers_.follow_lambda_users();
    peering_.sync();
  } catch (...) {
    changed.set();
    throw;
  }
}

}  // namespace trimus::coordinator
